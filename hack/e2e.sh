#!/usr/bin/env bash
# Runs one of the suites that are too slow for `make test`, on a lab of its own. RUN picks tests by name.
set -euo pipefail

# Each line names a function below, and says what it tests.
list_suites() {
  cat <<'END'

builds      Templates from images, steps and Dockerfiles, builds that fail or are cut off, and volumes, on two nodes
cilium      The network tests, with Cilium as the CNI
clients     tmux, the MCP client from npm, the SDKs of agent-sandbox, Jupyter, and a 1 GiB file
console     paddock ui in Chromium, and its list with 5,000 simulated sandboxes: [MODE=defaults] [SCREENSHOTS=folder]
detection   Detection under floods, restarts and forgery, and what it costs
durability  Files and memory through drains and crashes, on two nodes: [MODE=defaults|memory]
e2b         E2B's SDKs, code interpreter, builds and volumes, four agent frameworks, and a router killed among creates
install     Each supported way to install, on an empty lab
lab         The lab itself: two nodes, network policies, outages, and that it leaves nothing behind
migration   The steps of docs/migration.md, on a cluster that runs agent-sandbox
nodes       That one wrongly set-up node of two is named, and pods' names on AWS's CNI
platform    The README's install from a TLS registry, a real gateway, and an HTTPS store
previews    Previews in Chromium, through a real gateway: Vite, a sleep, a hostile neighbour and E2B's SDK
secrets     Secrets with git, pip, OpenAI's clients and E2B's SDK, and a search for their values: [CNI=cilium]
selftest    That the conformance suite and doctor notice a broken lab
sleep       Memory sleep among crashes, outages and damage
tools       A coding job with git, pip and npm, and fetch, httpx and Go through the proxy
upgrade     Sandboxes of the last release after helm upgrade, on two nodes
vm          The gVisor installer, on an emulated machine with systemd and cgroup v2
END
}

suite_builds() { fresh_lab --nodes 2; go_test ./test/builds -parallel 3 -bench . -benchtime 3x; }

suite_cilium() {
  fresh_lab --cni cilium
  # The later --cni wins.
  make --no-print-directory conformance PROFILE=isolation,e2b RUN='/(network|egress)-|^e2b/' \
    ARGS="$(cat hack/lab-conformance-flags) --cni cilium --starts 20"
  go_test ./test/cilium
  RUN='Tenants|Doctor' go_test ./test/lab
}

suite_clients() {
  fresh_lab
  go_test ./test/clients
  (cd test/upstream && RUN=${RUN:-GoClient} go_test .)
}

suite_console() {
  if [ "${MODE:-}" = defaults ]; then
    fresh_lab --defaults
    PADDOCK_LAB_MODE=defaults go_test ./test/console
  else
    fresh_lab --set router.previews.domain=previews.test
    go_test ./test/console -bench "${RUN:-.}" -benchtime 3x
  fi
}

suite_detection() {
  fresh_lab
  go_test ./test/detection -bench Watching -benchtime 20x
  # One iteration of this benchmark takes minutes, and holds three runs of its own.
  RUN='^$' go_test ./test/detection -bench Quarantine -benchtime 1x
}

suite_durability() {
  local -A flags=([defaults]=--defaults [memory]=--no-store)
  local mode
  for mode in ${MODE:-defaults memory}; do
    [ -n "${flags[$mode]:-}" ] || { echo "MODE is $mode; use defaults or memory." >&2; exit 2; }
    fresh_lab --nodes 2 "${flags[$mode]}"
    PADDOCK_LAB_MODE=$mode go_test ./test/durability -parallel 4 -timeout 120m
  done
}

suite_e2b() { fresh_lab --set router.previews.domain=previews.test; go_test ./test/e2b; }

# These tests start their own labs.
suite_install() { go build -o bin/ ./cmd/conformance; go_test ./test/install; }

# This test starts its own lab.
suite_lab() { go_test ./lab; }

suite_migration() { fresh_lab --upstream; go_test ./test/migration; }

suite_nodes() { fresh_lab; go build -o bin/ ./cmd/conformance; go_test ./test/nodes; }

suite_platform() { fresh_lab --no-install --gateway --defaults; go_test ./test/platform -parallel 4; }

suite_previews() {
  fresh_lab --gateway --set router.previews.domain=previews.test \
    --set httproute.parentRef.name=lab --set httproute.parentRef.namespace=gateway --set httproute.hostname=router.test
  go_test ./test/previews
}

suite_secrets() {
  fresh_lab ${CNI:+--cni "$CNI"}
  if [ -z "${RUN:-}" ]; then
    make --no-print-directory conformance PROFILE=secrets ARGS="$(cat hack/lab-conformance-flags) ${CNI:+--cni $CNI}"
  fi
  go_test ./test/secrets -parallel 4 -bench . -benchtime 1x
}

suite_selftest() { fresh_lab; RUN=${RUN:+/$RUN} go_test ./test/selftest; }

suite_sleep() { fresh_lab; go_test ./test/sleep; }

suite_tools() { fresh_lab; go_test ./test/tools; }

# These tests install the last release on labs of their own.
suite_upgrade() { go_test ./test/upgrade -parallel 4; }

suite_vm() {
  PADDOCK_CONTAINERDS="$(go run ./lab provision)/containerd $(hack/tool.sh containerd)" RUN=RealContainerd go_test ./installer/internal/containerd
  fresh_lab --vm --images-only --defaults
  go_test ./test/vm
}

fresh_lab() {
  go run ./lab down
  go run ./lab up "$@"
}

go_test() { go test -vet=off -count=1 -timeout 60m -v -run "${RUN:-}" "$@"; }

suite=${1:-}
if ! declare -F "suite_$suite" >/dev/null; then
  echo "Name a suite: make e2e SUITE=name [RUN=...]" >&2
  list_suites >&2
  exit 2
fi

export LAB=$suite KUBECONFIG=$PWD/.lab-$suite/kubeconfig PATH=$PWD/.lab-$suite/bin:$PATH PADDOCK_LAB_TESTS=1
case $suite in
  cilium) hack/packages.sh --cni cilium ;;
  console | previews) hack/packages.sh chromium ;;
  secrets) hack/packages.sh ${CNI:+--cni "$CNI"} ;;
  vm) hack/packages.sh --vm ;;
  *) hack/packages.sh ;;
esac
trap 'go run ./lab down' EXIT
make --no-print-directory build
"suite_$suite"
