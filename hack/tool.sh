#!/usr/bin/env bash
# Prints the path of a tool, installing it into the cache on first use.
set -euo pipefail
name=$1 conda=$1
case $name in
  golangci-lint) version=2.12.2 package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
  actionlint) version=1.7.12 package=github.com/rhysd/actionlint/cmd/actionlint ;;
  # The lab has Helm 4.
  helm) version=3.19.0 conda=kubernetes-helm package=helm.sh/helm/v3/cmd/helm ;;
  prometheus) version=debian; command -v prometheus && exit ;;
  # Debian's is a release older than the lab's.
  containerd) version=debian ;;
esac
dir=${PADDOCK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/paddock}/$name-$version

if [ ! -x "$dir/bin/$name" ]; then
  if [ "$version" = debian ]; then
    apt-cache show "$name" >/dev/null 2>&1 || apt-get update -q >&2
    # Unpacked, because installing it would start a service.
    (mkdir -p "$dir" && cd "$dir" && apt-get download -q "$name" && dpkg --extract ./*.deb . && ln -sfn usr/bin bin) >&2
  elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$dir" --channel conda-forge "$conda=$version" >&2
  else
    GOBIN=$dir/bin go install "$package@v$version" >&2
  fi
fi
echo "$dir/bin/$name"
