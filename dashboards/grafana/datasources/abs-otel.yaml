# Written by `python -m dashboards.source`. Make changes in dashboards/source.
apiVersion: 1
datasources:
- name: abs-otel Prometheus
  uid: abs-otel-prometheus
  type: prometheus
  access: proxy
  url: $PROMETHEUS_URL
  jsonData:
    exemplarTraceIdDestinations:
    - name: trace_id
      url: http://localhost:9464/traces/$${__value.raw}
      urlDisplayLabel: Open
