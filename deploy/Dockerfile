# From the project's root: docker build -f deploy/Dockerfile -t rlrc .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN scripts/setup.sh build
COPY . .
RUN make deb && target/release/rlrc models install --strict --models-dir /models && chmod -R a+rX /models

FROM debian:12-slim
RUN --mount=from=build,source=/src/target/debian,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends /packages/rlrc_*.deb curl \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 700 /data
COPY --from=build /models /models
ENV RLRC_MODELS_DIR=/models RLRC_DATA_DIR=/data RLRC_LISTEN=0.0.0.0:50051 RLRC_HTTP=0.0.0.0:8551 RLRC_LOG_FORMAT=json
USER 10001:10001
VOLUME /data
EXPOSE 50051 8551
ENTRYPOINT ["rlrc"]
CMD ["serve"]
