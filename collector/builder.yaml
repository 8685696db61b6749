# A small Collector with just the components that the configs in this folder use.
# Build it with the OpenTelemetry Collector Builder: builder --config collector/builder.yaml
dist:
  name: otelcol-abs
  description: OpenTelemetry Collector for abs-otel
  version: 0.165.0
  output_path: ./otelcol-abs

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0

exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter v0.165.0

extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/bearertokenauthextension v0.165.0
