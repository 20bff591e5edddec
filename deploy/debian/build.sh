#!/usr/bin/env bash
# Packs a built program for Debian. From the project's root: deploy/debian/build.sh PROGRAM OUTPUT_FOLDER
set -euo pipefail
umask 022

program=$1 output=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/rlrc

install -Ds "$program" "$root/usr/bin/rlrc"
install -Dm644 -t "$root/lib/systemd/system" deploy/systemd/*.service
install -Dm640 -t "$root/etc/rlrc" deploy/debian/rlrc.toml
install -Dm600 -t "$root/etc/rlrc" deploy/debian/cameras.{toml,env}
install -Dm644 -t "$root/usr/share/rlrc/proto/rlrc/v1" proto/rlrc/v1/*.proto
install -d "$root/usr/share/doc/rlrc"
find . -maxdepth 1 \( -name README.md -o -name 'LICENSE*' -o -name docs \) -exec cp -r {} "$root/usr/share/doc/rlrc" \;
for place in bash-completion/completions/rlrc zsh/vendor-completions/_rlrc fish/vendor_completions.d/rlrc.fish; do
    "$program" completions "${place%%[-/]*}" | install -Dm644 /dev/stdin "$root/usr/share/$place"
done

for script in postinst prerm postrm; do
    install -D "deploy/debian/$script.sh" "$root/DEBIAN/$script"
done
find "$root/etc" -type f -printf '/etc/%P\n' >"$root/DEBIAN/conffiles"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/rlrc")
# The program loads OpenCV's image codecs at run time, which dpkg-shlibdeps cannot see.
codecs=$(realpath "$(pkg-config --variable=libdir opencv4)/libopencv_imgcodecs.so")
libraries+=", $(dpkg --search "$codecs" | cut -d: -f1)"
# Webcams need libavdevice, which is loaded at run time and so is not found above. It is numbered as libavformat is.
ffmpeg=$(grep -oP 'libavformat\K\d+' <<<"$libraries" | head -n 1)
sed -e "s|\${version}|$("$program" --version | cut -d' ' -f2)|" \
    -e "s|\${architecture}|$(dpkg --print-architecture)|" \
    -e "s|\${maintainer}|${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>|" \
    -e "s|\${ffmpeg}|$ffmpeg|" \
    -e "s|\${size}|$(du -sk "$root" | cut -f1)|" \
    -e "s#\${libraries}#${libraries#shlibs:Depends=}#" deploy/debian/control >"$root/DEBIAN/control"

mkdir -p "$output"
dpkg-deb --root-owner-group -Zzstd --build "$root" "$output"
