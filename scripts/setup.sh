#!/usr/bin/env bash
# Installs the Debian packages that a job needs, and for `ci` a few programs from conda-forge, unless
# they are there already.
# Usage: scripts/setup.sh build|demo|test|ci|trials|arm64
set -euo pipefail

libraries=(libheif-dev libjpeg-dev libavcodec-dev libavformat-dev libavutil-dev libswscale-dev)
helpers=(clang libclang-dev g++ make dpkg-dev pkg-config opencv-data python3-pip python3-venv ca-certificates)
build=("${helpers[@]}" "${libraries[@]}" libopencv-dev)
demo=("${build[@]}" ffmpeg)
test=("${demo[@]}" openssl libheif-examples)
# shellcheck disable=SC2034 # The lists are chosen by name.
ci=("${test[@]}" postgresql prometheus shellcheck qemu-user mosquitto mosquitto-clients systemd)
ci+=(chromium)
# shellcheck disable=SC2034
trials=(buildah debootstrap curl ffmpeg)
# For cross-compiling. It takes only the modules of OpenCV that are used, since all of them need much more.
# shellcheck disable=SC2034
arm64=("${helpers[@]}" "${libraries[@]/%/:arm64}" libopencv-{imgcodecs,objdetect}-dev:arm64 pkgconf:arm64
    rustc-web cargo-web libstd-rust-web-dev:arm64 crossbuild-essential-arm64 qemu-user ffmpeg)
# These go in the project's cache, which the Makefile puts on the path.
tools=(mediamtx=1.17.1 buf=1.66.0 grpcurl=1.9.3 docker-compose=5.5.1 kustomize=5.8.1)

prefix=$(cd "$(dirname "$0")/.." && pwd)/target/cache/tools
if [[ $1 == ci && $(cat "$prefix/installed" 2>/dev/null) != "${tools[*]}" ]]; then
    command -v micromamba >/dev/null || { echo "Install micromamba, which fetches ${tools[*]}" >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${tools[@]}"
    echo "${tools[*]}" >"$prefix/installed"
fi

declare -n wanted=$1
missing=()
for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)

# Tests start servers of their own on loopback, so Debian is not to start any, now or at boot.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    trap '"${as_root[@]}" rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install /dev/stdin "$policy"
fi
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
for package in "${missing[@]}"; do
    case $package in
    mosquitto | postgresql | prometheus) "${as_root[@]}" systemctl --quiet --root=/ disable "$package" ;;
    esac
done
