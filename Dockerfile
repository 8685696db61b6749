FROM python:3.11-slim AS build
# Such as --build-arg EXTRAS=kafka,semantic
ARG EXTRAS=""
COPY pyproject.toml constraints.txt README.md /source/
COPY schemas /source/schemas
COPY abs_otel /source/abs_otel
RUN python -m venv /opt/abs-otel \
    && /opt/abs-otel/bin/pip install --no-cache-dir -c /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
COPY --from=build /opt/abs-otel /opt/abs-otel
RUN useradd --uid 10001 --create-home abs && install -d -o abs -g abs /data
USER 10001
ENV PATH=/opt/abs-otel/bin:$PATH PYTHONUNBUFFERED=1
# abs.config.yaml is looked for from here upwards: mount your project, which holds it and sessions/, as /project.
WORKDIR /project
EXPOSE 4317 4318 9464
ENTRYPOINT ["abs-otel"]
# Listening beyond loopback takes ABS_READ_TOKEN and ABS_SEND_TOKEN.
CMD ["monitor", "sessions", "--grpc", "0.0.0.0:4317", "--http", "0.0.0.0:4318", "--web", "0.0.0.0:9464", "--data-dir", "/data"]
