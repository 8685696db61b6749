# Makes a Collector take spans only with ABS_SEND_TOKEN. Give it as a second --config, after monitor.yaml,
# beside-backend.yaml or kafka.yaml, wherever the Collector listens beyond loopback.
receivers:
  otlp:
    protocols:
      grpc:
        auth: { authenticator: bearertokenauth }
      http:
        auth: { authenticator: bearertokenauth }

extensions:
  bearertokenauth:
    token: ${env:ABS_SEND_TOKEN}

service:
  extensions: [file_storage, bearertokenauth] # a list is replaced, not merged
