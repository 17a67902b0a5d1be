#!/usr/bin/env bash
# Gets a Chromium for the review page's tests, unless one is on PATH. The argument is the Python
# that has Playwright.
set -euo pipefail

for name in chromium chromium-browser google-chrome; do
    command -v "$name" >/dev/null && exit 0
done

if [ "$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; then
    echo "Installing Debian's Chromium for the browser tests." >&2
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        -o Dpkg::Options::=--force-unsafe-io chromium fonts-dejavu-core >/dev/null
else
    "$1" -m playwright install --only-shell chromium
fi
