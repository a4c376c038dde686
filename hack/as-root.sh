#!/usr/bin/env bash
# Runs a target of the Makefile under sudo, with the lab's cache in the given folder.
set -euo pipefail
cache=$1 target=$2

if [ "$(uname)" != Linux ] || ! command -v sudo >/dev/null; then
  echo "make $target starts a lab, which needs Linux and root. Run it as root there. make test-unit runs the tests that need no lab." >&2
  exit 1
fi
echo "make $target needs root, for the lab's namespaces and for any packages and kernel module that it says it will add." >&2
echo "Its programs go to $cache, and Go's caches are root's own." >&2

# Go is often not on root's PATH, and may need the user's settings to fetch modules.
settings=("PATH=$PATH:/usr/sbin:/sbin" "PADDOCK_CACHE=$cache" "MAKEFLAGS=${MAKEFLAGS:-}")
for name in GOFLAGS GOPROXY GOSUMDB GONOSUMDB GOPRIVATE; do
  settings+=("$name=$(go env "$name")")
done
for name in LAB CI MODE RUN SSL_CERT_FILE http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY; do
  [ -z "${!name:-}" ] || settings+=("$name=${!name}")
done

# What it leaves in the checkout, the kubeconfig above all, is handed back to the user.
exec sudo --set-home env "${settings[@]}" bash -c '
  shopt -s nullglob
  trap "chown --no-dereference --recursive --quiet $SUDO_UID:$SUDO_GID bin reports .lab* || true" EXIT
  make --no-print-directory "$0"' "$target"
