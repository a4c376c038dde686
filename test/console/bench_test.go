package console_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const sandboxes = 5000

const simulatedPool = `
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: simulated}
spec:
  podTemplate:
    spec:
      nodeSelector: {type: kwok}
      tolerations: [{key: kwok.x-k8s.io/node, operator: Exists}]
      containers: [{name: main, image: "registry.k8s.io/pause:3.10"}]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: simulated}
spec: {replicas: 0, sandboxTemplateRef: {name: simulated}}`

// claimAll returns once every sandbox is ready.
func claimAll(b *testing.B, namespace string) {
	sdk, err := client.New(client.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer sdk.Close()
	group, ctx := errgroup.WithContext(b.Context())
	group.SetLimit(100)
	for range sandboxes {
		group.Go(func() error {
			_, err := sdk.Claim(ctx, client.ClaimOptions{Namespace: namespace, Pool: "simulated", Lease: client.NoLease})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkList times the console's list with sandboxes whose pods are on simulated nodes, beside `paddock ls`.
func BenchmarkList(b *testing.B) {
	labtest.Require(b)
	labtest.Up(b, "--sim-nodes", "20")
	ns, env := labtest.NewStarter(b)
	ns.Apply(b, simulatedPool)
	claimAll(b, string(ns))
	time.Sleep(15 * time.Second) // The controller's follow-up writes would share the processors with the browser.

	sums := map[string]float64{}
	for b.Loop() {
		var figures map[string]float64
		output, err := script(b, append(env, fmt.Sprint("SANDBOXES=", sandboxes)), "open-list.mjs").Output()
		if err != nil || json.Unmarshal(output, &figures) != nil {
			b.Fatalf("the script ended with %v, and printed %s", err, output)
		}
		b.Log(figures)
		for unit, figure := range figures {
			sums[unit] += figure
		}
	}
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
	b.ReportMetric(sums["ms/open"]/sums["ms/paddock-ls"], "open/paddock-ls")
}
