#!/usr/bin/env bash
# Runs the tests of memory sleep that need the node's side, on a lab of their own.
set -euo pipefail

export LAB=sleep KUBECONFIG=$PWD/.lab-sleep/kubeconfig PATH=$PWD/.lab-sleep/bin:$PATH PADDOCK_LAB_TESTS=1
trap 'go run ./lab down' EXIT
go run ./lab down
go run ./lab up
go test -count=1 -timeout 60m -v -run "${RUN:-}" ./test/sleep
