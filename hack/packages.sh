#!/usr/bin/env bash
# Installs what the lab needs, and the Debian packages of the tests. Run it as root.
set -euo pipefail

# The race detector needs gcc and libc6-dev. sysdig has a compiler of Falco's filters.
go run ./lab setup "$@" gcc libc6-dev procps sysdig tcpdump
