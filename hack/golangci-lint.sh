#!/usr/bin/env bash
# Prints the path of the pinned golangci-lint, installing it into the cache on first use.
set -euo pipefail
version=2.12.2
dir=${PADDOCK_CACHE:?run this through make}/golangci-lint-$version

if [ ! -x "$dir/bin/golangci-lint" ]; then
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$dir" --channel conda-forge "golangci-lint=$version" >&2
  else
    GOBIN=$dir/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version" >&2
  fi
fi
echo "$dir/bin/golangci-lint"
