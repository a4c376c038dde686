#!/usr/bin/env bash
# Measures the floor, agent-sandbox as it comes and tuned, and Paddock, each on a fresh lab.
set -euo pipefail

runs=${RUNS:-3}
scenarios=${SCENARIO:-claims-real,claims-steady,claims-fast,claims-burst}
tuning=(
  --disable-claim-events --disable-sandbox-events --disable-claim-observability-annotations
  --cache-label-selectors --separate-watch-connection --api-connections=4
  --sandbox-write-behind-window=250ms --sandbox-warm-pool-replenish-delay=20s
  --sandbox-claim-concurrent-workers=150
)

export LAB=bench KUBECONFIG=$PWD/.lab-bench/kubeconfig PATH=$PWD/.lab-bench/bin:$PATH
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

controller() { kubectl --namespace agent-sandbox-system "$@" deployment/agent-sandbox-controller; }

# The load comes from the node, so that the lab's port forwarding is not measured.
measure() {
  local subject=$1
  shift
  go run ./lab in -- bin/benchmarks run --direct --subject "$subject" --runs "$runs" --scenario "$scenarios" --reports "$parts/$subject" "$@" || status=$?
}

go run ./lab check
trap 'go run ./lab down' EXIT
go build -o bin/ ./cmd/benchmarks
rm -rf "$parts"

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
measure paddock --scenario sustained

bin/benchmarks merge "$parts"/{floor,upstream,upstream-tuned,paddock}/benchmarks.json
exit $status
