#!/usr/bin/env bash
# Runs the tests that need real pods, on a lab of their own.
set -euo pipefail

export LAB=test KUBECONFIG=$PWD/.lab-test/kubeconfig PATH=$PWD/.lab-test/bin:$PATH PADDOCK_LAB_TESTS=1
trap 'go run ./lab down' EXIT
go run ./lab down
make --no-print-directory demo
# The latency profile is left out: it asserts a speed.
make --no-print-directory conformance PROFILE=core,isolation,sleep,durability,e2b,secrets,detection ARGS="$(cat hack/lab-conformance-flags)"
go test -C test/upstream -vet=off -count=1 -timeout 20m -run TestGoClient .
# These mostly wait for pods, so more run at once than there may be cores.
go test -vet=off -count=1 -parallel 4 -timeout 30m ./test/lab
