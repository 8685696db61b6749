# Writes spans and logs as zstd-compressed protobuf, for `abs-otel replay SESSIONS archive/`.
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
  file/traces:
    path: ${env:COLLECTOR_ARCHIVE_DIR:-./archive}/traces.pb.zst
    format: proto
    compression: zstd
    create_directory: true
    # With rotation, writes are not buffered and a restart appends. Without it, a restart empties the file.
    rotation:
      max_megabytes: 100
      max_backups: 0 # keep all; set max_days to delete old files
  file/logs:
    path: ${env:COLLECTOR_ARCHIVE_DIR:-./archive}/logs.pb.zst
    format: proto
    compression: zstd
    create_directory: true
    rotation:
      max_megabytes: 100
      max_backups: 0

service:
  # No processors: `batch` acknowledges from memory, and a filter or a sampler takes evidence away.
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [file/traces]
    logs:
      receivers: [otlp]
      exporters: [file/logs]
