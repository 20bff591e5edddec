# From the project's root: docker build -f deploy/Dockerfile -t rlrc .

# With `--build-context models=FOLDER`, the model files in that folder are not downloaded.
FROM scratch AS models

FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN scripts/setup.sh build
COPY . .
ARG OPT_LEVEL=3
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    rm -rf target/debian \
    && CARGO_PROFILE_RELEASE_OPT_LEVEL=$OPT_LEVEL make deb \
    && cp -r target/debian /packages \
    && cp target/release/rlrc /usr/local/bin
RUN --mount=type=bind,from=models,target=/downloaded \
    rlrc models install --strict --from /downloaded --models-dir /models && chmod -R a+rX /models

FROM debian:12-slim
# Of the recommended packages, the image needs only the one that opens webcams.
RUN --mount=type=bind,from=build,source=/packages,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends /packages/rlrc_*.deb curl \
        $(dpkg-deb --field /packages/rlrc_*.deb Recommends | grep -o 'libavdevice[0-9]*') \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 700 /data
COPY --from=build /models /models
ENV RLRC_MODELS_DIR=/models RLRC_DATA_DIR=/data RLRC_LISTEN=0.0.0.0:50051 RLRC_HTTP=0.0.0.0:8551 RLRC_LOG_FORMAT=json
USER 10001:10001
VOLUME /data
EXPOSE 50051 8551
ENTRYPOINT ["rlrc"]
CMD ["serve"]
