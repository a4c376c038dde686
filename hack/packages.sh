#!/usr/bin/env bash
# Installs the Debian packages that the lab and the tests need, for pipelines. Run it as root.
set -euo pipefail

# The race detector needs gcc and libc6-dev.
packages=(busybox-static conntrack curl gcc git iproute2 ipset iptables libc6-dev mawk mount procps python3)
# Without micromamba, runc is built from source.
command -v micromamba >/dev/null || packages+=(libseccomp-dev pkg-config)

# tool.sh needs the package lists too.
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1 || ! apt-cache show prometheus >/dev/null 2>&1; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -qy "${packages[@]}"
fi

# For its filter compiler. What it recommends would build a kernel module.
if ! command -v sysdig >/dev/null; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends sysdig
fi
