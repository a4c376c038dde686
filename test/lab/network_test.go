package lab_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestEditsOfOneSandboxsHostsAddUpAndARefusalLeavesNoTrace(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	labtest.Shell(t, env, "paddock allow --on-request '*.wild.example.test'; paddock create chat --deny other.example.test")
	script, hosts := "", []string{}
	for i := range 6 {
		hosts = append(hosts, fmt.Sprintf(`"h%d.wild.example.test"`, i))
		script += "paddock allow --sandbox chat " + hosts[i] + " &\n"
	}
	labtest.Shell(t, env, script+"wait")
	expectInOrder(t, labtest.Shell(t, env, "paddock allow --sandbox chat a.wild.example.test allowed.example.test 2>&1 || true"),
		"does not offer allowed.example.test", "--on-request")
	if got := labtest.Shell(t, env, "paddock run --allow a.wild.example.test -- curl -fsS http://a.wild.example.test"); got != "a.wild.example.test" {
		t.Errorf("a run with a host of its own got %q", got)
	}
	want := `{"allow":[` + strings.Join(hosts, ",") + `],"deny":["other.example.test"]}`
	for _, object := range []string{"sandboxclaim/chat", "sandbox/chat"} {
		if got := ns.Get(t, object, `{.metadata.annotations.paddock\.dev/network}`); got != want {
			t.Errorf("%s has %s, want %s", object, got, want)
		}
	}
}
