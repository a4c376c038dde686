#!/usr/bin/env bash
# Copies xterm.js, at the versions that hack/xterm pins, into the console or the folder that is named.
# The copy is committed so that building the CLI needs no Node. This script needs micromamba.
set -euo pipefail
to=${1:-console/static/xterm}
from=$(hack/script-env.sh hack/xterm/package-lock.json)/node_modules/@xterm

mkdir -p "$to"
cp "$from"/xterm/{lib/xterm.mjs,css/xterm.css,LICENSE} "$from/addon-fit/lib/addon-fit.mjs" "$to"
cp "$from/addon-fit/LICENSE" "$to/addon-fit.LICENSE"
