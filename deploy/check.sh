#!/usr/bin/env bash
# Validates the files here that no test runs. `make lint` calls it.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

RLRC_TOKEN=x GRAFANA_PASSWORD=x docker-compose config --format json >"$work/compose.json"
# Only these two policies start a container again after a reboot.
python3 -c 'import json, sys
assert all(each.get("restart") in ("always", "unless-stopped") for each in json.load(sys.stdin)["services"].values())
' <"$work/compose.json"
kustomize build kubernetes >"$work/kubernetes.yaml"
kubernetes-validate --strict --quiet "$work/kubernetes.yaml"

for unit in systemd/*.service; do
    ! grep -n %d "$unit" || { echo "%d needs systemd 251, and Ubuntu 22.04 has 249"; exit 1; }
    # `verify` wants the program to exist, and exits with 0 even after a complaint.
    sed 's|=/usr/bin/rlrc |=/bin/true |' "$unit" >"$work/${unit##*/}"
    complaints=$(systemd-analyze verify --man=no --recursive-errors=no "$work/${unit##*/}" 2>&1) || true
    [[ -z $complaints ]] || { echo "$complaints"; exit 1; }
    systemd-analyze security --offline=yes --threshold=20 "$unit" | tail -n 1
done
