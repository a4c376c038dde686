package secrets_test

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const askKeeper = "curl -s --retry 60 --retry-delay 1 --retry-connrefused localhost:8000"

func (u user) startKeeper(sandbox string) {
	u.shell(`paddock exec -d ` + sandbox + ` -- python3 -c "$(cat ` + testdata + `keeper.py)"`)
}

func TestChangesReachARunningSandbox(t *testing.T) {
	u := newUser(t, "python")
	first, second := u.offerEcho(), rand.Text()
	u.shell("paddock create job --secret echo")
	u.want("job", askEcho, delivered(first))
	for _, step := range []struct{ change, want string }{
		{"echo " + second + " | paddock secret create echo --replace", delivered(second)},
		{"kubectl delete rolebinding paddock-egress-secrets", "does not let egress read its Secrets"},
		{"echo " + first + " | paddock secret create echo --replace --policy default", delivered(first)},
		{"paddock secret delete echo", "it does not exist"},
		{"echo " + second + " | paddock secret create echo --host echo.example.test", delivered(second)},
		{`kubectl patch sandboxpolicy default --type=json --patch='[{"op": "remove", "path": "/spec/egress/onRequest/domains/0/secrets"}]'`, "403"},
	} {
		u.shell(step.change)
		began := time.Now()
		u.await("job", askEcho, step.want)
		t.Logf("%.1f s after: %s", time.Since(began).Seconds(), step.change)
	}
	u.want("job", `echo "${ECHO_KEY-unset}"`, `^unset$`)
}

// Under Cilium, a plain entry opens a host directly, and a sandbox that started without the proxy gets it when it wakes.
func TestARunningSandboxFollowsItsHostsNewSecretAndRules(t *testing.T) {
	u := newUser(t, "python")
	u.shell("paddock allow echo.example.test; paddock create job")
	u.await("job", askEcho, delivered("paddock_secret_echo"))
	value := rand.Text()
	u.shell("echo " + value + " | paddock secret create echo --host echo.example.test --all-sandboxes")
	u.await("job", "curl -sS --noproxy '*' --max-time 5 https://echo.example.test/", `exit (6|7|28)$`)
	if u.run("job", "echo $HTTPS_PROXY") == "" {
		u.shell("paddock suspend job; paddock resume job")
	}
	u.await("job", askEcho, delivered(value))
}

func TestAPolicysWriterCannotSendASecretToTheirOwnHost(t *testing.T) {
	u := newUser(t, "python")
	value := rand.Text()
	// The owner means one Secret for the git server, and the other for no sandbox at all. The echo is the writer's host.
	u.shell(`echo ` + value + ` | paddock secret create echo --host git.example.test --policy ''
		kubectl create secret generic database --from-literal=value=` + value + `
		kubectl create role writer --verb='*' --resource=sandboxpolicies
		kubectl create rolebinding writer --role=writer --user=writer
		kubectl --as=writer create --filename=- <<<'{"apiVersion": "paddock.dev/v1alpha1", "kind": "SandboxPolicy", "metadata": {"name": "default"},
			"spec": {"egress": {"domains": [{"name": "echo.example.test", "secrets": [{"name": "echo"}, {"name": "database"}]}]}}}'
		paddock create job`)
	if got := u.shell("kubectl --as=writer get secret echo 2>&1 || true"); !strings.Contains(got, "Forbidden") {
		t.Fatalf("the writer may read Secrets: %s", got)
	}
	u.await("job", askEcho, "The secret echo does not name echo.example.test")
	u.want("job", strings.Replace(askEcho, "secret_echo", "secret_database", 1), "it names no host")
	// Only the Secret's owner can change that.
	u.shell("kubectl annotate --overwrite secret echo paddock.dev/hosts=echo.example.test")
	u.await("job", askEcho, delivered(value))
}

func TestAProcessThatSleepsThroughRotationsStillTrustsEgress(t *testing.T) {
	u := newUser(t, "python")
	value := u.offerEcho()
	u.inspect("git.example.test")
	u.shell("paddock create sleeper --secret echo -e PLAIN=none; paddock create witness --secret echo")
	u.startKeeper("sleeper")
	u.want("sleeper", askKeeper, `(?s)^answer 1\n.*`+stars(value))
	u.run("sleeper", `cp "$SSL_CERT_FILE" /tmp/old.pem`)
	u.shell("paddock suspend sleeper")

	// Each authority has a name of its own. The wait ends when many connections in a row, so both replicas, show a new one.
	const issuers = `for i in $(seq 12); do curl -sv https://echo.example.test/ 2>&1 | grep issuer: ; done | sort -u`
	for range 2 {
		before := u.run("witness", issuers)
		labtest.Release.Kubectl(t, "annotate", "--overwrite", "secret", "paddock-egress-authority", "paddock.dev/rotate=now")
		testenv.Eventually(t, func() error {
			if now := u.run("witness", issuers); strings.Contains(now, before) || strings.Count(now, "Paddock egress") != 1 {
				return errors.New("the issuers are " + now)
			}
			return nil
		})
	}
	u.want("witness", askEcho, delivered(value))

	u.shell("paddock resume sleeper")
	u.want("sleeper", askKeeper, `(?s)^answer 2\n.*`+stars(value))
	// git and curl build their chains with other libraries than Python does.
	u.want("sleeper", `[ "$(cat "$SSL_CERT_FILE")" != "$(cat /tmp/old.pem)" ]; CURL_CA_BUNDLE=/tmp/old.pem `+askEcho, delivered(value))
	u.want("sleeper", `GIT_SSL_CAINFO=/tmp/old.pem git ls-remote https://git.example.test/rotation.git`, `refs/heads/main`)
}
