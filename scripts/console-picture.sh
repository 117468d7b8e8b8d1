#!/usr/bin/env bash
# Makes docs/console.png from "payonce console --demo". It needs chromium, and the
# picture looks as it should with the font Inter (Debian's fonts-inter).
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

go build -o "$work/payonce" ./cmd/payonce
exec 3< <(exec "$work/payonce" console --demo --listen 127.0.0.1:0)
demo=$!
trap 'kill "$demo"; rm -rf "$work"' EXIT
read -r url <&3

flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync)
[[ $EUID != 0 ]] || flags+=(--no-sandbox)
chromium "${flags[@]}" --user-data-dir="$work/profile" --hide-scrollbars \
	--window-size=1240,1136 --force-device-scale-factor=1.5 --screenshot="$PWD/docs/console.png" "$url"
