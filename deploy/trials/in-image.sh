#!/usr/bin/env bash
# What image.sh runs inside the image, as the image's user and with nothing but the image's own programs.
set -euo pipefail
trap 'echo "The trial failed at line $LINENO." >&2' ERR

[[ $(id -u) == 10001 ]]
# Webcams need this library, which is loaded only when one is opened.
compgen -G '/usr/lib/*/libavdevice.so.*'
refusal=$(! rlrc serve 2>&1)
[[ $refusal == *"without TLS"* ]]

# The container shares this machine's network, so the daemon takes free ports on loopback.
start_daemon() {
    rm -f /tmp/daemon.log
    rlrc serve --listen 127.0.0.1:0 --http 127.0.0.1:0 2>/tmp/daemon.log &
    daemon=$!
    until RLRC_SERVER=$(grep -soP '"grpc":"\K[^"]+' /tmp/daemon.log); do
        kill -0 $daemon || { cat /tmp/daemon.log; exit 1; }
        sleep 0.1
    done
    export RLRC_SERVER
    curl --fail --silent "$(grep -oP '"http":"\K[^"]+' /tmp/daemon.log)/readyz"
}
trap 'kill ${daemon:-} 2>/dev/null && wait' EXIT

start_daemon
rlrc enroll Ada /trial/faces/s5/{1..4}.pgm
kill $daemon
wait $daemon

start_daemon
rlrc identify /trial/faces/s5/7.pgm | grep Ada
# A PNG needs OpenCV's codecs, which are loaded only then.
rlrc identify /trial/face.png | grep Ada
rlrc stream /trial/video.mp4 --annotate /tmp/annotated.mp4 | grep '^Ada '
[[ -s /tmp/annotated.mp4 ]]
echo "The image works."
