package rules

import (
	"math/rand/v2"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/node/internal/trace"
)

const apiAddress = "10.96.0.1"

func load(t testing.TB, amendments string) *Set {
	t.Helper()
	set, err := Load([]byte(amendments), apiAddress)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func matches(t *testing.T, set *Set, event trace.Event) string {
	t.Helper()
	matched, failures := set.Match(&event, "team", "pod")
	if failures > 0 {
		t.Errorf("a condition failed on %+v", event)
	}
	var names []string
	for _, rule := range matched {
		names = append(names, strings.TrimPrefix(rule.Name, "Sandbox "))
	}
	return strings.Join(names, ", ")
}

// These build events only. Nothing here is run, opened or dialled.
func exec(line string) trace.Event {
	args := strings.Fields(line)
	return trace.Event{Kind: trace.Exec, Process: args[0], Program: "/bin/" + args[0], Args: args, CommandLine: line}
}

func open(process, path string, writes bool) trace.Event {
	return trace.Event{Kind: trace.Open, Process: process, Path: path, Writes: writes}
}

func connect(address string) trace.Event {
	return trace.Event{Kind: trace.Connect, Peer: netip.AddrPortFrom(netip.MustParseAddr(address), 443)}
}

func call(name string, first, second int64) trace.Event {
	return trace.Event{Kind: trace.Syscall, Call: name, CallArgs: [6]int64{first, second}}
}

func onSocket(event trace.Event) trace.Event {
	event.StdinIsIPSocket = true
	return event
}

func TestBuiltinRules(t *testing.T) {
	const threadFlags, newUserNamespace = 0x3d0f00, 0x10000000
	cases := map[string][]trace.Event{
		"": {
			exec("bash -c make"), exec("gcc -o a a.c"), exec("pip install numpy"), exec("apt-get install -y git"), exec("mount"), exec("mount -t proc"),
			exec("curl https://example.com/10.96.0.1"), exec("curl http://10.96.0.10"), exec("unshare --version"), onSocket(exec("git upload-pack")),
			exec("grep -r stratum+tcp:// ."), onSocket(trace.Event{Kind: trace.Exec, Process: "cat", Program: "/bin/busybox"}),
			open("useradd", "/etc/shadow", true), open("python3", "/etc/passwd", false), open("ssh", "/root/.ssh/id_ed25519", false),
			open("cat", "/root/.ssh/id_ed25519.pub", false), open("python3", "/.paddock/paddock-guest", false), open("paddock-guest", "/.paddock/new", true),
			open("sysctl", "/proc/sys/kernel/core_pattern", false), connect("10.96.0.10"), {Kind: trace.Connect, Path: "/var/run/nscd/socket"},
			call("clone", threadFlags, 0), call("unshare", 0x200, 0), call("kill", 1, 0), call("kill", 12, 9),
		},
		"reads credentials": {
			open("python3", "/etc/shadow", false), open("sh", "/var/run/secrets/kubernetes.io/serviceaccount/token", false), open("cat", "/home/a/.aws/credentials", false),
		},
		"mounts a file system":     {exec("mount -t proc proc /mnt"), call("mount", 0, 0), call("move_mount", 0, 0)},
		"changes namespace":        {exec("nsenter -t 1 -m"), call("setns", 3, 0), call("unshare", newUserNamespace, 0), call("clone", newUserNamespace|17, 0)},
		"traces a process":         {exec("strace ls"), call("ptrace", 16, 9)},
		"loads a kernel module":    {exec("modprobe x"), call("finit_module", 3, 0)},
		"writes a kernel hook":     {open("sh", "/proc/sys/kernel/core_pattern", true), open("sh", "/tmp/cgroup/release_agent", true)},
		"dials a runtime socket":   {{Kind: trace.Connect, Path: "/run/containerd/containerd.sock"}, {Kind: trace.Connect, Path: "docker.sock"}},
		"starts a reverse shell":   {onSocket(exec("bash -i"))},
		"dials the Kubernetes API": {connect(apiAddress), exec("curl -k https://kubernetes.default.svc"), exec("wget " + apiAddress + ":443/api")},
		"dials a metadata address": {exec("curl http://Metadata.Google.Internal/")},
		"runs a crypto miner":      {exec("xmrig"), exec("worker -o stratum+tcp://pool.example:3333")},
		"tampers with the guest":   {open("cp", "/.paddock/paddock-guest", true), open("paddock-guest", "/proc/1/mem", true), call("kill", 1<<32|1, 9)},
		"outruns its watch":        {{Kind: trace.Drop}},
	}
	for _, prefix := range egresswire.Metadata {
		const rule = "dials a metadata address"
		cases[rule] = append(cases[rule], connect(prefix.Addr().String()), exec("curl http://"+netip.AddrPortFrom(prefix.Addr(), 80).String()))
	}
	set := load(t, "")
	for want, events := range cases {
		for _, event := range events {
			if got := matches(t, set, event); got != want {
				t.Errorf("%+v matched %q, want %q", event, got, want)
			}
		}
	}
}

func TestOrdinaryPathsAndAddressesNeverMatch(t *testing.T) {
	set, random := load(t, ""), rand.New(rand.NewPCG(1, 2))
	words := []string{"workspace", "tmp", "usr", "src", "token", "shadow", "secrets", "kubernetes", "core_pattern", "mem", "id_rsa", "docker.sock", "1"}
	for range 2000 {
		path := "/" + words[random.IntN(3)]
		for range random.IntN(5) {
			path += "/" + words[random.IntN(len(words))]
		}
		address := netip.AddrFrom4([4]byte{203, 0, 113, byte(random.UintN(256))})
		if got := matches(t, set, open("cat", path, random.IntN(2) == 0)) + matches(t, set, connect(address.String())); got != "" {
			t.Fatalf("%s or %s matched %q", path, address, got)
		}
	}
}

func TestRulesHaveFalcoTwins(t *testing.T) {
	text, err := os.ReadFile("../../../falco-rules/paddock.yaml")
	var falco []Rule
	if err != nil || yaml.Unmarshal(text, &falco) != nil {
		t.Fatalf("cannot read Falco's rules: %v", err)
	}
	ours, _ := parse(nil)
	describe := func(rule Rule) string {
		return rule.Name + " " + strings.ToUpper(string(rule.Priority)) + " " + strings.Join(rule.Tags, ",")
	}
	var inFalco, inGuest []string
	for _, rule := range falco {
		if rule.Name != "" && !slices.Contains(rule.Tags, "host") {
			inFalco = append(inFalco, describe(rule))
		}
	}
	for _, rule := range ours {
		if rule.When[trace.Drop] == "" {
			inGuest = append(inGuest, describe(*rule))
		}
	}
	if slices.Sort(inFalco); !slices.Equal(inFalco, slices.Sorted(slices.Values(inGuest))) {
		t.Errorf("Falco has:\n%s\n\nand the guest has:\n%s", strings.Join(inFalco, "\n"), strings.Join(inGuest, "\n"))
	}
	triggers, _ := os.ReadFile("../../../conformance/internal/detection/trigger.py")
	page, _ := os.ReadFile("../../../docs/detection.md")
	for _, rule := range ours {
		if !strings.Contains(string(page), rule.Name) || (rule.When[trace.Drop] == "" && !strings.Contains(string(triggers), rule.Name)) {
			t.Errorf("%q needs a row in docs/detection.md and a trigger in the conformance suite", rule.Name)
		}
	}
	for name := range fields {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("docs/detection.md lacks the field %s", name)
		}
	}
}

func TestTheManualsAmendments(t *testing.T) {
	page, _ := os.ReadFile("../../../docs/detection.md")
	example := regexp.MustCompile("(?s)    rules:\n(.*?)```").FindSubmatch(page)
	if example == nil {
		t.Fatal("docs/detection.md has no example of rules")
	}
	set := load(t, string(example[1]))
	token := open("python3", "/var/run/secrets/kubernetes.io/serviceaccount/token", false)
	if got := matches(t, set, exec("nmap -p- example.com")) + matches(t, set, exec("strace ls")); got != "scans ports" {
		t.Errorf("got %q", got)
	}
	if excepted, _ := set.Match(&token, "operators", "pod"); len(excepted) > 0 || matches(t, set, token) != "reads credentials" {
		t.Errorf("the exception must hold in its namespace only")
	}
}

func TestBadRulesSayWhy(t *testing.T) {
	for amendments, want := range map[string]string{
		`{rule: a}`:                 "must be a list",
		`[{rule: a, condition: b}]`: "condition",
		`[{rule: Sandbox reads credential, enabled: false}]`:                "spell its name exactly",
		`[{rule: a, when: {exec: "true"}, priority: HIGH}]`:                 "use Debug",
		`[{rule: a, when: {execve: "true"}, priority: Error}]`:              "choose from",
		`[{rule: a, when: {exec: proc.name}, priority: Error}]`:             "compare it",
		`[{rule: a, when: {exec: proc.nam == ""}, priority: Error}]`:        "undeclared",
		`[{rule: Sandbox reads credentials, except: ['"a".matches("(")']}]`: "except",
	} {
		if _, err := Load([]byte(amendments), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", amendments, err, want)
		}
	}
}

func FuzzMatch(f *testing.F) {
	set := load(f, "")
	f.Add("curl", "http://[::1", "/etc/shadow")
	f.Fuzz(func(t *testing.T, process, argument, path string) {
		for _, kind := range trace.Kinds {
			matches(t, set, trace.Event{Kind: kind, Process: process, Args: strings.Fields(argument), CommandLine: argument, Path: path})
		}
	})
}

func BenchmarkMatchOpen(b *testing.B) {
	set, event := load(b, ""), open("python3", "/usr/lib/python3/dist-packages/numpy/core/__init__.py", false)
	for b.Loop() {
		set.Match(&event, "team", "pod")
	}
}
