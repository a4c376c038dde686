#!/usr/bin/env bash
# Measures the floor, agent-sandbox as it comes and tuned, and Paddock, each on a fresh lab.
# With the argument "floor", it measures only the floor and Paddock, on the running lab that LAB names.
set -euo pipefail

runs=${RUNS:-3}
tuning=(
  --disable-claim-events --disable-sandbox-events --disable-claim-observability-annotations
  --cache-label-selectors --separate-watch-connection --api-connections=4
  --sandbox-write-behind-window=250ms --sandbox-warm-pool-replenish-delay=20s
  --sandbox-claim-concurrent-workers=150
)

parts=reports/subjects
# A subject that fails does not stop the others.
status=0

fresh_lab() {
  go run ./lab down
  go run ./lab up --sim-nodes 20 "$@"
}

fresh_upstream() {
  fresh_lab --upstream
  kubectl apply --filename runtimeclasses/gvisor.yaml
}

controller() { kubectl --namespace agent-sandbox-system "$@" "deployment/$deployment"; }

# The load comes from the node, so that the lab's port forwarding is not measured.
measure() {
  local subject=$1
  shift
  go run ./lab in -- bin/benchmarks run --direct --subject "$subject" --runs "$runs" --scenario "$scenarios" --reports "$parts/$subject" "$@" || status=$?
}

use_lab() {
  local dir=$PWD/.lab${1:+-$1}
  export LAB=$1 KUBECONFIG=$dir/kubeconfig PATH=$dir/bin:$PATH
  go build -o bin/ ./cmd/benchmarks
  rm -rf "$parts"
}

against_floor() {
  scenarios=${SCENARIO:-claims-steady,claims-fast,claims-burst}
  deployment=paddock-controller
  use_lab "${LAB:-}"
  measure paddock

  replicas=$(controller get --output 'jsonpath={.spec.replicas}')
  trap 'controller scale --replicas="$replicas"' EXIT
  controller scale --replicas=0
  # A controller that is still shutting down would serve the floor's claims.
  kubectl --namespace agent-sandbox-system wait pod --selector paddock.dev/component=controller --for delete --timeout 2m
  measure floor --floor

  bin/benchmarks merge "$parts"/{floor,paddock}/benchmarks.json
}

against_upstream() {
  scenarios=${SCENARIO:-claims-real,claims-steady,claims-fast,claims-burst}
  deployment=agent-sandbox-controller
  go run ./lab check
  use_lab bench
  trap 'go run ./lab down' EXIT

  fresh_upstream
  controller scale --replicas=0
  controller rollout status
  measure floor --floor

  fresh_upstream
  measure upstream

  fresh_upstream
  controller patch --type=json --patch "[$(printf '{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"%s"},' "${tuning[@]}" | sed 's/,$//')]"
  controller rollout status
  measure upstream-tuned

  fresh_lab
  measure paddock --scenario sustained,neighbour

  bin/benchmarks merge "$parts"/{floor,upstream,upstream-tuned,paddock}/benchmarks.json
}

case ${1:-} in
  "") against_upstream ;;
  floor) against_floor ;;
  *)
    echo "usage: $0 [floor]" >&2
    exit 2
    ;;
esac
exit $status
