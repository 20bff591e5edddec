# Cross-compiles for 64-bit Arm, then installs the models and runs the demo under emulation. See arm64.sh.

FROM scratch AS models

FROM debian:12-slim
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN dpkg --add-architecture arm64 && scripts/setup.sh arm64
# OpenCV's own file for pkg-config is in libopencv-dev, which is left out.
RUN printf 'Name: OpenCV\nDescription: headers\nVersion: 4\nCflags: -I/usr/include/opencv4 -I/usr/include/aarch64-linux-gnu/opencv4\n' \
    >/usr/lib/aarch64-linux-gnu/pkgconfig/opencv4.pc
COPY . .
ARG OPT_LEVEL=3
ENV CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc PKG_CONFIG=aarch64-linux-gnu-pkg-config \
    OPENCV_INCLUDE_PATHS=/usr/include/opencv4,/usr/include/aarch64-linux-gnu/opencv4 \
    OPENCV_LINK_PATHS=/usr/lib/aarch64-linux-gnu \
    OPENCV_LINK_LIBS=opencv_core,opencv_imgcodecs,opencv_imgproc,opencv_objdetect
# Debian's Rust has the standard library for Arm, but is a few releases behind.
RUN --mount=type=cache,target=/root/.cargo/registry --mount=type=cache,target=/arm64 \
    CARGO_PROFILE_RELEASE_OPT_LEVEL=$OPT_LEVEL \
    cargo build --release --locked --ignore-rust-version --target aarch64-unknown-linux-gnu --target-dir /arm64 \
    && cp /arm64/aarch64-unknown-linux-gnu/release/rlrc /opt/rlrc

# A Cortex-A72 is the processor of a Raspberry Pi 4.
RUN printf '#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a72 /opt/rlrc "$@"\n' >/usr/local/bin/rlrc && chmod +x /usr/local/bin/rlrc
RUN --mount=type=bind,from=models,target=/downloaded rlrc models install --strict --from /downloaded
RUN python3 scripts/sample_faces.py /faces
