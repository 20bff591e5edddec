#!/usr/bin/env bash
# Builds deploy/Dockerfile with Buildah, and names a face with the image. `make trial-image` calls it.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=deploy/trials/buildah.sh
source deploy/trials/buildah.sh

# Stands in for the official image: this machine's Rust on the Debian base.
make_rust_base() {
    ! has_image "$1" || return 0
    local container toolchain
    container=$(buildah from --pull-never debian:12-slim)
    toolchain=$(rustc --print sysroot)
    cp -r "$toolchain"/{bin,lib} "$(buildah mount "$container")/usr/local"
    buildah config --env CARGO_HOME=/usr/local/cargo "$container"
    buildah commit --quiet --rm "$container" "$1"
}

make_debian_base
make_rust_base "$(grep -oP '^FROM \Krust:\S+' deploy/Dockerfile)"
build_image --file deploy/Dockerfile --tag rlrc

work=$(mktemp -d)
container=$(buildah from --pull-never rlrc)
trap 'buildah rm "$container" >/dev/null; rm -r "$work"' EXIT
python3 scripts/sample_faces.py "$work/faces"
ffmpeg -loglevel error -loop 1 -i "$work/faces/s5/7.pgm" -vf pad=320:240:114:64 -t 1 -pix_fmt yuv420p "$work/video.mp4"
ffmpeg -loglevel error -i "$work/faces/s5/7.pgm" "$work/face.png"
cp deploy/trials/in-image.sh "$work"
chmod -R a+rX "$work"
buildah run --cap-drop all --volume "$work:/trial:ro" "$container" /trial/in-image.sh
