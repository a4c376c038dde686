# Everything is built the same way, so that tests, linters and images share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false)

PADDOCK_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/paddock
export PADDOCK_CACHE
LAB_DIR := .lab$(if $(LAB),-$(LAB))
MODULES := . test/upstream lab/programs/kube-router

.DEFAULT_GOAL := help
.PHONY: help build images dist demo lab-up lab-down setup test test-unit race-cache test-lab e2e
.PHONY: conformance bench bench-compare generate verify lint

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## /{printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the CLI into bin/, also as a kubectl plugin
	go build -o bin/ ./cmd/paddock
	ln -sf paddock bin/kubectl-paddock && ln -sf paddock bin/kubectl_complete-paddock

images: ## Build and push the images for amd64 and arm64: REGISTRY=... [TAG=...] [ARCH=amd64]
	@test -n "$(REGISTRY)" || { echo "Name a registry: make images REGISTRY=registry.example.com/paddock" >&2; exit 2; }
	go run ./hack/images --registry "$(REGISTRY)" $(if $(TAG),--tag "$(TAG)") $(if $(ARCH),--arch "$(ARCH)")

dist: ## Write the charts, install.yaml, the CLI and checksums to dist/: [REGISTRY=...]
	go run ./hack/dist $(if $(REGISTRY),--registry "$(REGISTRY)")

test-unit: ## Run the unit tests and the tests on a real API server: [RACE=1]
	@hack/test-unit.sh

race-cache: ## Compile what make test-unit RACE=1 needs, and run nothing
	@hack/test-unit.sh race-cache

conformance: ## Run the conformance suite against the cluster that KUBECONFIG names
	go run ./cmd/conformance $(if $(PROFILE),--profile "$(PROFILE)") $(if $(RUN),--run "$(RUN)") $(ARGS)

bench: ## Measure the cluster that KUBECONFIG names: [SCENARIO=...] [RUNS=3] [BASELINE=benchmarks.json]
	go build -o bin/ ./cmd/benchmarks
	$(if $(BASELINE),cp "$(BASELINE)" bin/baseline.json)
	bin/benchmarks run $(if $(SCENARIO),--scenario "$(SCENARIO)") $(if $(RUNS),--runs "$(RUNS)") $(ARGS) --reports reports
	$(if $(BASELINE),bin/benchmarks check bin/baseline.json reports/benchmarks.json)

generate: ## Rewrite the generated files
	go run ./hack/generate

verify: ## Check that the generated files and go.mod are current
	@hack/verify.sh

# golangci-lint's cache holds absolute paths. Shared between checkouts, it reports findings in the other checkout's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Run actionlint, golangci-lint with go vet, and the linters of Python and TypeScript
	hack/lint-scripts.sh
	lint="$$(hack/tool.sh actionlint)" && "$$lint"
	lint="$$(hack/tool.sh golangci-lint)" && for module in $(MODULES); do (cd $$module && "$$lint" run ./...) || exit; done

# These need root. Anyone else is asked for it once, and the target runs again under sudo.
ifneq ($(shell id -u),0)
demo lab-up lab-down setup test test-lab e2e bench-compare:
	@hack/as-root.sh $(if $(filter file,$(origin PADDOCK_CACHE)),/var/cache/paddock,"$(PADDOCK_CACHE)") $@
else
demo: lab-up build ## Start the lab and run a data job in a warm gVisor sandbox
	@KUBECONFIG=$(LAB_DIR)/kubeconfig go run ./examples/demo

lab-up: ## Start the lab, or redeploy what changed: [NODES=2] [DEFAULTS=1] [STORE=0] [CNI=cilium] [SIM_NODES=20]
	@go run ./lab setup $(if $(CNI),--cni "$(CNI)")
	@go run ./lab up $(if $(NODES),--nodes "$(NODES)") $(if $(DEFAULTS),--defaults="$(DEFAULTS)") \
	  $(if $(STORE),--no-store=$(if $(filter 0 false,$(STORE)),true,false)) \
	  $(if $(CNI),--cni "$(CNI)") $(if $(SIM_NODES),--sim-nodes "$(SIM_NODES)")

lab-down: ## Stop the lab and delete its data
	@go run ./lab down

setup: ## Install what the lab and the tests need
	@hack/packages.sh

test: setup test-unit test-lab ## Run every test

test-lab: setup ## Start a lab, run the tests that need one, and stop it
	@hack/test-lab.sh

e2e: ## Run a slow suite on a lab of its own; with no SUITE, list them: SUITE=name [RUN=...]
	@hack/e2e.sh "$(SUITE)"

bench-compare: setup ## Measure the floor, agent-sandbox and Paddock in turn, on fresh labs: [RUNS=3]
	@hack/bench-compare.sh
endif
