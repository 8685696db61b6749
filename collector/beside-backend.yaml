# Sends everything to your existing backend, and a copy of the spans and logs to abs-otel. Each has its own queue.
# Set ABS_OTLP_ENDPOINT (such as http://abs-otel:4318) and BACKEND_OTLP_ENDPOINT (OTLP/gRPC, such as tempo:4317).
receivers:
  otlp:
    # Spans that hold whole conversations outgrow the default limits of 4 MiB (gRPC) and 20 MiB (HTTP).
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-127.0.0.1:4317}
        max_recv_msg_size_mib: 64
      http:
        endpoint: ${env:COLLECTOR_HTTP:-127.0.0.1:4318}
        max_request_body_size: 67108864

exporters:
  otlp_grpc/backend:
    endpoint: ${env:BACKEND_OTLP_ENDPOINT}
    tls:
      insecure: ${env:BACKEND_INSECURE:-false}
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 4294967296 # 4 GiB for each signal
    retry_on_failure:
      max_elapsed_time: 0
  otlp_http/abs:
    endpoint: ${env:ABS_OTLP_ENDPOINT}
    headers:
      Authorization: Bearer ${env:ABS_SEND_TOKEN:-}
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 4294967296 # 4 GiB for each signal
    retry_on_failure:
      max_elapsed_time: 0 # never give up
      # Well under the monitor's --settle, so that a batch that waits to be retried is not taken for a missing step.
      initial_interval: 500ms
      max_interval: 2s

extensions:
  file_storage:
    directory: ${env:COLLECTOR_QUEUE_DIR:-./otelcol-queue}
    create_directory: true
    fsync: true
    compaction:
      directory: ${env:COLLECTOR_QUEUE_DIR:-./otelcol-queue}
      on_rebound: true
      cleanup_on_start: true

service:
  extensions: [file_storage]
  # No processors: `batch` acknowledges from memory, and a filter or a sampler takes evidence away.
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [otlp_grpc/backend, otlp_http/abs]
    logs:
      receivers: [otlp]
      exporters: [otlp_grpc/backend, otlp_http/abs]
    metrics:
      receivers: [otlp]
      exporters: [otlp_grpc/backend]
