# The whole stack on one machine: demo agent -> Collector -> monitor -> Prometheus -> Grafana.
#   docker compose up --build
# The web view is at http://localhost:9464 and Grafana at http://localhost:3000. Every port is published on loopback only.
name: abs-otel

services:
  monitor:
    build: .
    command:
      - monitor
      - /project
      - --grpc=0.0.0.0:4317
      - --http=0.0.0.0:4318
      - --web=0.0.0.0:9464
      - --data-dir=/data
      - --idle-timeout=30s # the demo's users never pause; keep the default for real ones
      - --allow-open-access # set ABS_READ_TOKEN and ABS_SEND_TOKEN instead before you publish a port beyond loopback
    volumes:
      - ./abs_otel/demo/project:/project:ro
      - monitor:/data
    ports:
      - 127.0.0.1:9464:9464
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 30s
    restart: unless-stopped

  collector:
    build: collector
    environment:
      ABS_OTLP_ENDPOINT: http://monitor:4318
    volumes:
      - ./collector/monitor.yaml:/etc/otelcol/config.yaml:ro
      - collector:/data
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    restart: unless-stopped

  agent:
    build: .
    command: [demo, "--send-to=http://collector:4318"]
    depends_on: [collector]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.14.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
    volumes:
      - ./dashboards/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.3.0
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/abs-otel/abs-otel.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./dashboards/grafana:/etc/grafana/provisioning:ro
      - grafana:/var/lib/grafana
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  monitor:
  collector:
  prometheus:
  grafana:
