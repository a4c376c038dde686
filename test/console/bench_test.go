package console_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const (
	sandboxes = 5000
	// batch is how many claims are made before they are waited for.
	batch = 500
)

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

// BenchmarkList times the console's list with sandboxes whose pods are on simulated nodes, beside `paddock ls`.
func BenchmarkList(b *testing.B) {
	labtest.Require(b)
	labtest.Up(b, "--sim-nodes", "20")
	ns, env := labtest.NewStarter(b)
	ns.Apply(b, simulatedPool)
	for made := 0; made < sandboxes; made += batch {
		var claims []string
		for i := range batch {
			claims = append(claims, labtest.Claim(fmt.Sprint("box-", made+i), "simulated"))
		}
		ns.Apply(b, strings.Join(claims, "\n---\n"))
		ns.AwaitReady(b, fmt.Sprint("sandboxclaim/box-", made+batch-1))
	}
	time.Sleep(30 * time.Second) // The controller's follow-up writes would share the processors with the browser.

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
