package policy

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

func TestCiliumOpensNoDirectWayToAHostWhoseRequestsEgressReads(t *testing.T) {
	for egress, want := range map[string]string{
		`domains: [{name: a.test}, {name: b.test}]`:                                                 "a.test b.test",
		`domains: [{name: a.test, secrets: [{name: key}]}, {name: b.test}]`:                         "b.test",
		`domains: [{name: a.test, identity: true}, {name: A.test.}]`:                                "",
		`domains: [{name: a.b.test, paths: [{name: read, path: /}]}, {name: "*.b.test"}]`:           "",
		`domains: [{name: "*.b.test", identity: true}, {name: a.b.test}, {name: b.test}]`:           "b.test",
		`domains: [{name: a.test, identity: true}, {name: a.test, ports: [22]}]`:                    "a.test",
		`domains: [{name: a.test}], onRequest: {domains: [{name: a.test, secrets: [{name: key}]}]}`: "",
	} {
		var spec v1alpha1.SandboxPolicySpec
		if err := yaml.UnmarshalStrict([]byte("egress: {"+egress+"}"), &spec); err != nil {
			t.Fatal(err)
		}
		r, err := compile(t.Context(), nil, &spec, "team")
		if err != nil {
			t.Fatal(err)
		}
		var direct []string
		for _, domain := range r.forCilium().Domains {
			direct = append(direct, domain.Name)
		}
		// Whatever is taken from Cilium must have the proxy instead.
		if got := strings.Join(direct, " "); got != want || r.usesProxy != (len(direct) < len(spec.Egress.Domains)) {
			t.Errorf("%s: Cilium opens %q, want %q; the proxy is used: %v", egress, got, want, r.usesProxy)
		}
	}
}
