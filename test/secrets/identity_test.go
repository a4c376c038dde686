package secrets_test

import (
	"encoding/hex"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestPyJWTVerifiesASandboxsTokenAndItsForks(t *testing.T) {
	u := newUser(t, "python")
	u.namespace.Apply(t, `{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: default},
  spec: {egress: {domains: [{name: echo.example.test, identity: true}]}}}`)
	u.shell("paddock create job")
	fork := u.shell("paddock fork job")
	// The service is an ordinary pod, which fetches the keys from the address in the manual.
	services := labtest.NewNamespace(t)
	services.Kubectl(t, "wait", "--for=create", "serviceaccount/default", labtest.Patience)
	services.Kubectl(t, "run", "service", "--image=paddock.local/python:lab", "--", "sleep", "infinity")
	services.AwaitReady(t, "pod/service")
	u.shell("tar -c -C " + pythonPackages(t, "pyjwt[crypto]") + " . -C $PWD/" + testdata + " verify.py | kubectl exec -i -n " + string(services) + " service -- tar -x -C /tmp")
	verify := func(audience, token string) string {
		const keys = "http://paddock-egress.agent-sandbox-system.svc:8090/.well-known/jwks.json"
		return services.Kubectl(t, "exec", "service", "--", "python3", "/tmp/verify.py", keys, audience, token)
	}
	creator := u.shell("kubectl auth whoami --output=jsonpath={.status.userInfo.username}")

	for _, claim := range []string{"job", fork} {
		answer := u.run(claim, `curl -sS "https://echo.example.test/?as=hex"`)
		head, _ := hex.DecodeString(answer)
		token := regexp.MustCompile(`Paddock-Identity: ((\S+\.)\S+)`).FindStringSubmatch(string(head))
		if token == nil {
			t.Fatalf("the host got no token: %s%s", head, answer)
		}
		sandbox := u.namespace.Get(t, "sandboxclaim/"+claim, "{.status.sandbox.name}")
		want := string(u.namespace) + "/" + sandbox + " " + u.namespace.Get(t, "sandbox/"+sandbox, "{.metadata.uid}") + " " + claim + " " + creator
		for _, c := range []struct{ audience, token, want string }{
			{"https://echo.example.test", token[1], want},
			{"https://other.example.test", token[1], "InvalidAudienceError"},
			{"https://echo.example.test", token[2] + strings.Repeat("A", 86), "InvalidSignatureError"},
		} {
			if got := verify(c.audience, c.token); got != c.want {
				t.Errorf("%s: PyJWT says %q, want %q", claim, got, c.want)
			}
		}
	}
}
