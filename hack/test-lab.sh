#!/usr/bin/env bash
# Runs the tests that need real pods, on a lab of their own.
set -euo pipefail

if ! go run ./lab check; then
  echo "NOT RUN: the conformance suite, the demo and the other tests that need the lab." >&2
  # A pipeline must not pass without them.
  [ -z "${CI:-}" ]
  exit
fi

export LAB=test KUBECONFIG=$PWD/.lab-test/kubeconfig
trap 'go run ./lab down' EXIT
go run ./lab down
make --no-print-directory demo
make --no-print-directory conformance
