#!/usr/bin/env bash
# Prints the path of a pinned linter, installing it into the cache on first use.
set -euo pipefail
name=$1
case $name in
  golangci-lint) version=2.12.2 package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
  actionlint) version=1.7.12 package=github.com/rhysd/actionlint/cmd/actionlint ;;
esac
dir=${PADDOCK_CACHE:?run this through make}/$name-$version

if [ ! -x "$dir/bin/$name" ]; then
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$dir" --channel conda-forge "$name=$version" >&2
  else
    GOBIN=$dir/bin go install "$package@v$version" >&2
  fi
fi
echo "$dir/bin/$name"
