#!/usr/bin/env bash
# Fails if generating would change a file, or if go.mod is untidy.
set -euo pipefail

checksums() { git ls-files -z --cached --others --exclude-standard | xargs -0 sha256sum 2>/dev/null || true; }

before=$(checksums)
go run ./hack/generate
if ! changed=$(diff <(echo "$before") <(checksums)); then
  echo "These generated files were out of date and have been rewritten. Commit them:" >&2
  awk '/^[<>]/{print "  " $3}' <<<"$changed" | sort -u >&2
  exit 1
fi
go mod tidy -diff
go -C test/upstream mod tidy -diff
