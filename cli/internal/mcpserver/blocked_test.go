package mcpserver

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/client"
)

var refusals = []struct {
	command, output string
	want            []block
}{
	{"curl https://u:p@a.test/x", "curl: (56) CONNECT tunnel failed, response 403", []block{{host: "a.test"}}},
	{"git pull; echo https://other.test", "fatal: unable to access 'https://a.test:8443/r/': CONNECT tunnel failed, response 403", []block{{"a.test", 8443, false}}},
	{"", "This sandbox may not reach a.test. Add it to spec.egress.domains", []block{{host: "a.test"}}},
	{"", "This sandbox may reach a.test, but not on port 81. Add the port", []block{{"a.test", 81, false}}},
	{"", "This sandbox may not reach 192.0.2.1:80. Use an allowed name", []block{{"192.0.2.1", 80, true}}},
	{"", "HTTPSConnectionPool(host='a.test', port=443): OSError('Tunnel connection failed: 403 Forbidden')", []block{{"a.test", 443, false}}},
	{"", "npm error 403 403 Forbidden - GET https://a.test/left-pad", []block{{host: "a.test"}}},
	{"", `Get "https://A.test/@v/list": Forbidden`, []block{{host: "a.test"}}},
	{"", "Error: getaddrinfo ENOTFOUND a.test\nssh: Could not resolve hostname b.test: Name or service not known", []block{{host: "a.test"}, {host: "b.test"}}},
	{"pip install x; curl http://localhost:80", "OSError('Tunnel connection failed: 403 Forbidden')': /simple/x/", nil},
}

func TestOutputNamesTheHostsThatWereRefused(t *testing.T) {
	for _, c := range refusals {
		if got, refused := suspects(outcome{command: c.command, output: c.output}); !refused || !slices.Equal(got, c.want) || !mayBeRefusal(c.output) {
			t.Errorf("%s: got %v, %v", c.output, got, refused)
		}
	}
	for _, output := range []string{"", "curl: (22) The requested URL returned error: 403", "403 tests passed", "Connection refused"} {
		if got, refused := suspects(outcome{command: "curl https://a.test", output: output}); refused {
			t.Errorf("%q is no refusal by the policy, but got %v", output, got)
		}
	}
}

func TestEachRefusalInTheLogIsToldOnce(t *testing.T) {
	now := time.Now()
	denied := func(host string, port int, reason string, age time.Duration) client.Visit {
		return client.Visit{Host: host, Port: port, Reason: reason, Count: 1, Last: now.Add(-age)}
	}
	visits := []client.Visit{
		denied("a.test", 0, "NameNotAllowed", 0), denied("a.test", 443, "NameNotAllowed", 0),
		denied("old.test", 443, "NameNotAllowed", time.Hour), denied("busy.test", 443, "RateLimited", 0),
		denied("$(reboot).test", 0, "NameNotAllowed", 0), denied("--policy", 0, "NameNotAllowed", 0),
		denied("private.test", 80, "PrivateAddress", 0), denied("b.test", 8443, "PortNotAllowed", 0),
		denied("opened.test", 80, "NameNotAllowed", time.Second), {Host: "opened.test", Port: 80, Allowed: true, Count: 1, Last: now},
	}
	var hosts blockedHosts
	const want = "Blocked: a.test:443, private.test:80, b.test:8443. Trying again will not help, and you cannot allow a host yourself. Tell the user. " +
		`Whoever may edit SandboxPolicies in namespace team, such as its administrator, can do this outside the sandbox:
  paddock allow -n team --policy strict a.test
  add the address of private.test:80 to spec.egress.cidrs of SandboxPolicy strict
  paddock allow -n team --policy strict b.test --port 8443`
	if got := describeBlocks("Blocked", hosts.untold(visits, now), "team", "strict"); got != want {
		t.Errorf("got %s", got)
	}
	hosts.untold(nil, now) // A log that could not be read changes nothing.
	if got := hosts.untold(visits, now); got != nil {
		t.Errorf("told again: %v", got)
	}
	visits[1].Count++
	if got := hosts.untold(visits, now); !slices.Equal(got, []block{{"a.test", 443, false}}) {
		t.Errorf("after another refusal: %v", got)
	}
}

func FuzzAdviceIsSafeToPaste(f *testing.F) {
	for _, c := range refusals {
		f.Add(c.command, c.output)
	}
	f.Add("", "ENOTFOUND -rf\nENOTFOUND a;b\nENOTFOUND a:99999")
	safe := regexp.MustCompile(`^(paddock allow -n team (HOST|[a-z0-9][a-z0-9_.-]*( --port \d+)?)|add the address of [0-9a-f.:\[\]]+ to .*)$`)
	f.Fuzz(func(t *testing.T, command, output string) {
		blocks, _ := suspects(outcome{command: command, output: output})
		fixes := strings.Split(describeBlocks("Blocked", addBlock(blocks, block{host: command}), "team", "default"), "\n  ")[1:]
		if len(fixes) == 0 || len(fixes) > maxBlocks || slices.ContainsFunc(fixes, func(fix string) bool { return !safe.MatchString(fix) }) {
			t.Errorf("got %q", fixes)
		}
	})
}
