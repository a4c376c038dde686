package secrets_test

import (
	"crypto/rand"
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// inspect has egress end the TLS of a host that needs no secret, by a rule that allows every request.
func (u user) inspect(host string) {
	u.namespace.Kubectl(u.t, "patch", "sandboxpolicy/default", "--type=merge",
		`--patch={"spec": {"egress": {"domains": [{"name": "`+host+`", "paths": [{"name": "all", "path": "/"}]}]}}}`)
}

func TestRealClientsUseSecretsAndKeepNone(t *testing.T) {
	u := newUser(t, "node")
	echo, plain := u.offerEcho(), rand.Text()
	u.shell(`echo lab-token | paddock secret create git --host git.example.test --env GIT_TOKEN
		echo lab-index-token | paddock secret create index --host private-python.example.test --env INDEX_TOKEN
		echo lab-chat-key | paddock secret create chat --host chat.example.test --env OPENAI_API_KEY`)
	u.inspect("npm.example.test")
	u.shell("paddock create job --secret git,index,chat,echo -e OPENAI_BASE_URL=https://chat.example.test/v1 -e PLAIN=" + plain)
	u.shell("tar -cz -C " + pythonPackages(t, "openai", "requests") + " . -C " + pinned(t, testdata+"package-lock.json") + " node_modules -C $PWD/" + testdata +
		" chat.py chat.mjs | paddock exec -i job -- sh -c 'mkdir /tmp/app && tar -xz -C /tmp/app'")
	u.want("job", "touch /etc/ssl/certs/more.crt", `Read-only file system|Permission denied`)

	remote := "https://lab:$GIT_TOKEN@git.example.test/" + string(u.namespace) + ".git"
	// Each client that wants a credential is first refused without the secret.
	for _, step := range []struct{ script, want string }{
		{"git clone -q " + remote + " . && git commit -q --allow-empty -m Pushed && echo done", `^done$`},
		{"git push " + strings.Replace(remote, "$GIT_TOKEN", "wrong", 1), `Authentication failed`},
		{"git push -q && git clone -q " + remote + " /tmp/again && git -C /tmp/again log -1 --format=%s", `^Pushed$`},
		{"pip install --no-input --index-url https://lab:wrong@private-python.example.test/simple hoofbeat", `No matching distribution`},
		{"pip install -q --index-url https://lab:$INDEX_TOKEN@private-python.example.test/simple hoofbeat && hoofbeat", `clop clop from Python$`},
		{"OPENAI_API_KEY=wrong node /tmp/app/chat.mjs", `401 Incorrect API key`},
		{"node /tmp/app/chat.mjs", `^clip\|clop\|from\|Node$`},
		{"OPENAI_API_KEY=wrong python /tmp/app/chat.py", `AuthenticationError.*401`},
		{"python /tmp/app/chat.py", `^clip\|clop\|from\|Python$`},
		{"npm install && npx hoofbeat-js", `clop clop from Node$`},
		{`cd /tmp/app; python -c 'import os, requests; print(requests.get("https://echo.example.test", headers={"Authorization": "Bearer " + os.environ["ECHO_KEY"]}).text)'`, stars(echo)},
		{`python -c 'import os, httpx; print(httpx.get("https://echo.example.test", headers={"Authorization": "Bearer " + os.environ["ECHO_KEY"]}).text)'`, stars(echo)},
		// The image's own authorities are not enough, so it was egress that npm trusted.
		{`curl -sS --cacert /etc/ssl/certs/ca-certificates.crt https://npm.example.test/hoofbeat`, `SSL certificate problem`},
	} {
		u.want("job", step.script, step.want)
	}
	for _, options := range []string{"--http1.1", "--http2"} {
		for _, form := range []string{"plain", "gzip", "drip"} {
			u.want("job", `curl -sSi --compressed `+options+` -H "Authorization: Bearer $ECHO_KEY" "https://echo.example.test/?as=`+form+`" | tee -a /tmp/echoes`,
				`(?is)echo-authorization: `+stars(echo)+`.*`+stars(echo))
		}
	}
	u.want("job", askEcho+" | grep -c "+delivered(echo), `^1$`)

	// The keeper holds an answer of the echo in its memory, and plain is a value that was handed in as a variable.
	u.startKeeper("job")
	u.want("job", askKeeper, stars(echo))
	u.run("job", `echo "$PLAIN" >/tmp/plain`)
	values := []string{echo, "lab-token", "lab-index-token", "lab-chat-key"}
	expectOnlyPlain(t, "the environment", u.run("job", "env; cat /proc/[0-9]*/environ"), plain, values)
	expectOnlyPlain(t, "the files", u.run("job", "tar -c /workspace /home/sandbox /tmp /dev/shm $(dirname $SSL_CERT_FILE)"), plain, values)
	u.shell("paddock snapshot job saved")
	snapshot := labtest.OnNode("var/lib/paddock/snapshots/" + u.namespace.Get(t, "sandboxsnapshot/saved", "{.metadata.uid}"))
	expectOnlyPlain(t, "the memory", u.shell("cat "+snapshot+"/*.img"), plain, values)

	// Here the control is the secret's name, which the log and the policy must have.
	expectOnlyPlain(t, "the logs", u.shell("cat "+labtest.OnNode("var/log/pods")+"/*/*/*.log || true"), `"secret":"echo"`, values)
	objects := u.namespace.Kubectl(t, "get", "--output=json",
		"events,pods,configmaps,sandboxes,sandboxclaims,sandboxpolicies,compiledpolicies,sandboxsnapshots,sandboxalerts,networkpolicies")
	expectOnlyPlain(t, "the objects", objects, "ECHO_KEY", values)
	expectOnlyPlain(t, "the history", u.shell("paddock history job"), "used the secret chat at chat.example.test:443", values)
}

func expectOnlyPlain(t *testing.T, where, content, plain string, values []string) {
	t.Helper()
	t.Logf("searched %d bytes of %s", len(content), where)
	if !strings.Contains(content, plain) {
		t.Errorf("the search of %s does not find its control, %s", where, plain)
	}
	for _, value := range values {
		// Basic auth would carry it in base64, after the lab's user.
		for _, spelling := range []string{value, base64.RawStdEncoding.EncodeToString([]byte("lab:" + value))} {
			if at := strings.Index(content, spelling); at >= 0 {
				t.Errorf("a value is in %s: %q", where, content[max(0, at-100):at+len(spelling)])
			}
		}
	}
}

func TestGoTrustsEgress(t *testing.T) {
	u := newUser(t, "golang")
	u.shell("paddock allow go.example.test")
	u.inspect("go.example.test")
	u.shell("paddock create job")
	u.want("job", "SSL_CERT_FILE= go list -m example.test/hoofbeat@v1.0.0", `certificate signed by unknown authority`)
	u.want("job", "go list -m example.test/hoofbeat@latest", `^example.test/hoofbeat v1.0.0$`)
}

func TestE2BsRulesAskForASecret(t *testing.T) {
	u := newUser(t, "python")
	python, value := pinned(t, "test/e2b/testdata/requirements-sdk.txt")+"/bin/python", u.offerEcho()
	router := "http://" + labtest.ForwardRouter(t)
	// The SDK must not fall back to E2B's own hosts.
	got := u.shell("E2B_API_KEY=$(paddock key create tests) E2B_DOMAIN=fallback.invalid E2B_API_URL=" + router + " E2B_SANDBOX_URL=" + router +
		" " + python + " " + testdata + "rules.py")
	want := "^Authorization: Bearer " + value + "\nAuthorization: mine\n400.*paddock secret create.*\n403.*does not offer the secret unknown"
	if !regexp.MustCompile(want).MatchString(got) || strings.Contains(got, "written-out") {
		t.Errorf("got %q, want %s", got, want)
	}
}
