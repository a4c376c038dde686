#!/usr/bin/env bash
# Checks the guest's Python and the examples for E2B's SDKs with ruff and mypy, and with eslint and tsc. Their tests get ruff and eslint.
# The console's scripts get eslint, and its copy of xterm.js is compared with the package.
set -euo pipefail
if ! command -v micromamba >/dev/null; then
  echo "Python and TypeScript were not checked: that needs micromamba." >&2
  exit 0
fi
python=$(hack/script-env.sh hack/lint-requirements.txt)
node=$(hack/script-env.sh examples/e2b/package-lock.json)

"$python/bin/ruff" check --quiet --no-cache --line-length 120 --target-version py311 --select E,F,I,B,UP examples/e2b test/e2b conformance/internal/e2b test/secrets
# The guest's Python runs on whichever version an image has.
"$python/bin/ruff" check --quiet --no-cache --line-length 120 --target-version py39 --select E,F,I,B,UP guest conformance/internal/secrets
"$python/bin/mypy" --strict --follow-untyped-imports --no-error-summary --cache-dir "$python/mypy-cache" \
  examples/e2b/*.py guest/internal/kernels/*.py conformance/internal/e2b/*.py conformance/internal/secrets/*.py

# Node finds packages only beside the source, so the source is copied to them.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp examples/e2b/*.{json,mjs,ts} console/static/*.js test/{console,e2b,previews,secrets}/testdata/*.mjs "$work"
hack/copy-xterm.sh "$work/xterm"
diff -rq "$work/xterm" console/static/xterm || { echo "Run hack/copy-xterm.sh, and commit its copy." >&2; exit 1; }
rm -r "$work/xterm"
cd "$work"
ln -s "$node/node_modules" .
PATH=$node/bin:$node/node_modules/.bin:$PATH
eslint .
tsc
