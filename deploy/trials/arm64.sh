#!/usr/bin/env bash
# Builds for 64-bit Arm and runs the demo under qemu-user, in a Debian of its own. `make trial-arm64` calls it.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=deploy/trials/buildah.sh
source deploy/trials/buildah.sh

make_debian_base
build_image --file deploy/trials/arm64.Dockerfile --tag rlrc-arm64
container=$(buildah from --pull-never rlrc-arm64)
trap 'buildah rm "$container" >/dev/null' EXIT
buildah run "$container" scripts/demo.sh rlrc /faces /demo-output
