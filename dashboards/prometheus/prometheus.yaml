# Prometheus for compose.yaml. Add an `alerting:` section to have it notify an Alertmanager.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yaml

scrape_configs:
  - job_name: abs-otel
    # If the monitor has a read token:
    # authorization: { credentials_file: /run/secrets/abs-read-token }
    static_configs:
      - targets: ["monitor:9464"]
