#!/usr/bin/env bash
# Runs the unit tests and the tests on a real API server. RACE=1 puts the servers and the SDK under the race detector.
# With the argument "race-cache", it only compiles what the detector needs.
set -euo pipefail

# The other packages mostly do one thing at a time, and the detector would make their tests several times slower.
concurrent=(./{builder,client,console,controller,egress,guest,internal,node,router}/...)

if [ "${1:-}" = race-cache ]; then
  CGO_ENABLED=1 go list -race -export -deps -test "${concurrent[@]}" >/dev/null
  exit
fi

KUBEBUILDER_ASSETS=$(go run ./lab provision --api-only)
export KUBEBUILDER_ASSETS
# Many tests wait for an API server, so more packages run at once than there are cores.
flags=(-vet=off -timeout 20m -p $(($(getconf _NPROCESSORS_ONLN) + 2)))

if [ "${RACE:-}" = 1 ]; then
  # The detector needs cgo and its own build of every dependency, but programs that a test builds should use the ordinary
  # cache. By default, the detector also sleeps for a second at each exit.
  CGO_ENABLED=1 go test -race -exec 'env CGO_ENABLED=0 GORACE=atexit_sleep_ms=0' "${flags[@]}" "${concurrent[@]}"
  go list ./... | grep -vxF -f <(go list "${concurrent[@]}") | xargs go test "${flags[@]}"
else
  go test "${flags[@]}" ./...
fi
go test -C test/upstream "${flags[@]}" ./...
