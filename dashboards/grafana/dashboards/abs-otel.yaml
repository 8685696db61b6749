apiVersion: 1
providers:
  - name: abs-otel
    folder: abs-otel
    options:
      path: /etc/grafana/provisioning/dashboards/abs-otel
