# shellcheck shell=bash
# What the trials share: Buildah, with a store of its own and base images that need no container registry.

((EUID == 0)) || { echo "The trials need root, for debootstrap and chroot." >&2; exit 1; }
scripts/setup.sh trials

store=${TRIALS_DIR:-$PWD/target/cache/trials}
mkdir -p "$store/tmp"

# Buildah keeps cache mounts under TMPDIR, so a second trial compiles only what changed.
buildah() {
    TMPDIR=$store/tmp BUILDAH_ISOLATION=chroot command buildah --root "$store/images" --runroot "$store/run" "$@"
}

has_image() {
    buildah inspect --type image "$1" &>/dev/null
}

# Builds a Dockerfile on the local base images. Models that lie beside the project are not downloaded.
build_image() {
    local options=(--layers --pull-never --force-rm --build-arg "OPT_LEVEL=${OPT_LEVEL:-3}")
    [[ ! -d ../shared/models ]] || options+=(--build-context "models=$(realpath ../shared/models)")
    buildah build "${options[@]}" --ignorefile deploy/Dockerfile.dockerignore "$@" .
    # The layers of earlier builds take gigabytes. Any that another trial is using stay.
    buildah rmi --prune &>/dev/null || true
}

# Stands in for the official image: a minimal Debian 12 with this machine's package sources and added authorities.
make_debian_base() {
    ! has_image debian:12-slim || return 0
    local container root
    container=$(buildah from scratch)
    root=$(buildah mount "$container")
    debootstrap --variant=minbase bookworm "$root" >/dev/null
    rm -r "$root"/etc/apt/sources.list "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
    cp -r /etc/apt/sources.list* /etc/apt/apt.conf.d "$root/etc/apt"
    cp -r --parents /usr/local/share/ca-certificates "$root"
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
    buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    buildah commit --quiet --rm "$container" debian:12-slim
}
