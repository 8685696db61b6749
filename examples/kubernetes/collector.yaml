# Collectors that write to Kafka. Agents export to http://abs-otel-collector:4318, with the send token.
apiVersion: apps/v1
kind: StatefulSet # for the queue, which holds acknowledged spans through a broker outage
metadata:
  name: abs-otel-collector
spec:
  serviceName: abs-otel-collector
  replicas: 2
  selector:
    matchLabels: { app: abs-otel-collector }
  template:
    metadata:
      labels: { app: abs-otel-collector }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: collector
          image: otelcol-abs:0.165.0 # built from collector/Dockerfile
          args: [--config=/config/kafka.yaml, --config=/config/send-token.yaml]
          env:
            - name: ABS_SEND_TOKEN
              valueFrom:
                secretKeyRef: { name: abs-otel, key: ABS_SEND_TOKEN }
            - { name: KAFKA_BROKERS, value: "kafka:9092" }
            - { name: COLLECTOR_GRPC, value: "0.0.0.0:4317" }
            - { name: COLLECTOR_HTTP, value: "0.0.0.0:4318" }
            - { name: COLLECTOR_QUEUE_DIR, value: /queue/otelcol }
          ports:
            - { name: grpc, containerPort: 4317 }
            - { name: http, containerPort: 4318 }
          readinessProbe:
            tcpSocket: { port: http }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: queue, mountPath: /queue }
      volumes:
        - name: config
          configMap: { name: abs-otel-collector }
  volumeClaimTemplates:
    - metadata: { name: queue }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: abs-otel-collector
spec:
  selector: { app: abs-otel-collector }
  ports:
    - { name: grpc, port: 4317 }
    - { name: http, port: 4318 }
