#!/usr/bin/env bash
# Runs one package under test/ on a lab of its own. Further arguments go to go test.
set -euo pipefail

export LAB=$1 KUBECONFIG=$PWD/.lab-$1/kubeconfig PATH=$PWD/.lab-$1/bin:$PATH PADDOCK_LAB_TESTS=1
trap 'go run ./lab down' EXIT
go run ./lab down
go run ./lab up
make --no-print-directory build
go test -count=1 -timeout 60m -v -run "${RUN:-}" "./test/$1" "${@:2}"
