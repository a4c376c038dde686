package core

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const fixCRDs = "Install the CRDs of the release that the controller comes from."

var schemaCases = []suite.Case{{
	Name:      "schema-defaults",
	Behaviour: "The API server fills in the documented defaults.",
	Fix:       fixCRDs,
	Run: func(t *suite.T) {
		sandbox, template := fixture.Sandbox(t, "sandbox", fixture.Idle(t)), fixture.Template(t, fixture.Idle(t))
		pool := fixture.Pool(template, 0)
		pool.Spec.Replicas = nil
		for _, object := range []client.Object{sandbox, template, pool} {
			t.Must(t.Kube.Create(t.Ctx, object, client.DryRunAll), "create "+suite.Describe(object))
		}
		suite.Equal(t, "operatingMode", sandbox.Spec.OperatingMode, agents.ModeRunning)
		suite.Equal(t, "shutdownPolicy", sandbox.Spec.ShutdownPolicy, agents.Retain)
		suite.Equal(t, "networkPolicyManagement", template.Spec.NetworkPolicyManagement, extensions.Managed)
		suite.Equal(t, "envVarsInjectionPolicy", template.Spec.EnvVarsInjectionPolicy, extensions.InjectionDisallowed)
		t.Expect(pool.Spec.Replicas != nil, "a pool's replicas to have a default", "it is unset")
		suite.Equal(t, "a pool's replicas", *pool.Spec.Replicas, 1)
	},
}, {
	Name:      "schema-refuses-bad-values",
	Behaviour: "Unknown choices, negative counts, missing references and misspelt fields are refused by name.",
	Fix:       fixCRDs,
	Run: func(t *suite.T) {
		sandbox, template := podless(t), fixture.Template(t, fixture.Idle(t))
		pool := fixture.Pool(template, 0)
		claim := fixture.Claim(&extensions.SandboxWarmPool{ObjectMeta: fixture.Named(t, "absent")}, "claim")
		t.Create(sandbox, template, pool, claim)
		refuses(t, sandbox, "operatingMode", `"Asleep"`)
		refuses(t, sandbox, "shutdownPolicy", `"Archive"`)
		refuses(t, sandbox, "shutdownTime", `"tomorrow"`)
		refuses(t, sandbox, "shutdownTmie", `"2030-01-01T00:00:00Z"`)
		refuses(t, sandbox, "podTemplate", `null`)
		refuses(t, template, "envVarsInjectionPolicy", `"Sometimes"`)
		refuses(t, pool, "replicas", `-1`)
		refuses(t, pool, "sandboxTemplateRef", `null`)
		refuses(t, claim, "lifecycle", `{"ttlSecondsAfterFinished":-1}`)

		claim = fixture.Claim(pool, "names-nothing")
		claim.Spec.WarmPoolRef.Name = ""
		expectRefusal(t, t.Kube.Create(t.Ctx, claim, client.DryRunAll), "a claim that names nothing", "warmPoolRef")
	},
}, {
	Name:      "schema-volumes-immutable",
	Behaviour: "A Sandbox's volumeClaimTemplates can't be changed.",
	Fix:       fixCRDs,
	Run: func(t *suite.T) {
		sandbox := podless(t)
		t.Create(sandbox)
		refuses(t, sandbox, "volumeClaimTemplates", `[{"metadata":{"name":"data"},"spec":{"accessModes":["ReadWriteOnce"]}}]`)
	},
}}

func podless(t *suite.T) *agents.Sandbox {
	sandbox := fixture.Sandbox(t, "sandbox", fixture.Idle(t))
	sandbox.Spec.OperatingMode = agents.ModeSuspended
	return sandbox
}

// refuses checks that the API server refuses to set a field of the spec to a JSON value, and that it names the field.
func refuses(t *suite.T, object client.Object, field, value string) {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"`+field+`":`+value+`}}`))
	err := t.Kube.Patch(t.Ctx, object, patch, client.DryRunAll, client.FieldValidation("Strict"))
	expectRefusal(t, err, field+": "+value+" on "+suite.Describe(object), field)
}

func expectRefusal(t *suite.T, err error, what, field string) {
	expected := what + " to be refused as invalid, naming " + field
	t.Expect(err != nil, expected, "it was accepted")
	t.Expect((apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) && strings.Contains(err.Error(), field), expected, "%v", err)
}
