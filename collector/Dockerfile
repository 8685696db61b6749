# The Collector of builder.yaml. Mount one of this folder's configs as /etc/otelcol/config.yaml.
FROM golang:1.26 AS build
WORKDIR /build
COPY builder.yaml .
RUN CGO_ENABLED=0 go run "go.opentelemetry.io/collector/cmd/builder@v$(sed -n 's/^  version: //p' builder.yaml)" \
        --config builder.yaml \
    && mkdir data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /build/otelcol-abs/otelcol-abs /otelcol-abs
# A new volume takes its owner from this folder.
COPY --from=build --chown=10001:10001 /build/data /data
USER 10001:10001
WORKDIR /data
ENV COLLECTOR_GRPC=0.0.0.0:4317 COLLECTOR_HTTP=0.0.0.0:4318
EXPOSE 4317 4318
ENTRYPOINT ["/otelcol-abs"]
CMD ["--config", "/etc/otelcol/config.yaml"]
