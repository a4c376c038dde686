// Package falcorules_test checks the rules as far as is possible without Falco.
package falcorules_test

import (
	"cmp"
	"encoding/binary"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

type entry struct {
	Engine  string                           `json:"required_engine_version"`
	Plugins []struct{ Name, Version string } `json:"required_plugin_versions"`

	List, Macro, Rule, Desc, Condition, Output, Priority string
	Items, Tags                                          []string
	Exceptions                                           []struct {
		Name                  string
		Fields, Comps, Values any
	}
}

func read[T any](t *testing.T, file string) (value T) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err == nil {
		err = yaml.UnmarshalStrict(text, &value)
	}
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	return value
}

var reference = regexp.MustCompile(`\bpaddock_\w+`)

// load returns the rules with their macros and lists expanded, and the text of each of those.
func load(t *testing.T) (rules []entry, defined map[string]string) {
	t.Helper()
	defined = map[string]string{}
	unused := map[string]bool{}
	for _, e := range read[[]entry](t, "paddock.yaml") {
		name := e.List + e.Macro + e.Rule
		if _, again := defined[name]; again && name != "" {
			t.Fatalf("%s is defined twice", name)
		}
		e.Condition = reference.ReplaceAllStringFunc(strings.Join(strings.Fields(e.Condition), " "), func(used string) string {
			if defined[used] == "" {
				t.Fatalf("%s uses %s, which is not defined before it", name, used)
			}
			delete(unused, used)
			return defined[used]
		})
		defined[name] = "(" + e.Condition + ")"
		if e.List != "" {
			defined[name] = strings.Join(e.Items, ", ")
		}
		if e.Rule != "" {
			rules = append(rules, e)
		} else if name != "" {
			unused[name] = true // So is one without the prefix, which could replace a stock macro.
		}
	}
	if len(unused) > 0 {
		t.Fatalf("not used: %v", slices.Sorted(maps.Keys(unused)))
	}
	return rules, defined
}

func TestRulesAreComplete(t *testing.T) {
	rules, defined := load(t)
	tags := regexp.MustCompile(`^paddock mitre_[a-z_]+ T\d{4}(\.\d{3})?( host)?$`)
	for _, r := range rules {
		if r.Desc == "" || !slices.Contains([]string{"WARNING", "ERROR", "CRITICAL", "EMERGENCY"}, r.Priority) || !tags.MatchString(strings.Join(r.Tags, " ")) {
			t.Errorf("%s: desc %q, priority %q, tags %q", r.Rule, r.Desc, r.Priority, r.Tags)
		}
		scope := "paddock_workload"
		if slices.Contains(r.Tags, "host") {
			scope = "paddock_sandbox_runtime"
		}
		if !strings.HasSuffix(r.Condition, " and "+defined[scope]) {
			t.Errorf("%s does not end with %s", r.Rule, scope)
		}
		for _, field := range []string{"%k8s.ns.name", "%k8s.pod.name", "%k8s.pod.uid", "%container.id", "%proc.cmdline"} {
			if !strings.Contains(r.Output, field) {
				t.Errorf("%s: the output lacks %s", r.Rule, field)
			}
		}
		if len(r.Exceptions) == 0 || r.Exceptions[0].Name != "namespaces" || r.Exceptions[0].Fields != "k8s.ns.name" {
			t.Errorf("%s has no exception by namespace", r.Rule)
		}
	}
}

func TestAddressesAgree(t *testing.T) {
	_, defined := load(t)
	addresses := []string{"127.0.169.254"}
	for _, prefix := range egresswire.Metadata {
		addresses = append(addresses, prefix.Addr().String())
	}
	for _, address := range addresses {
		for name, suffix := range map[string]string{"paddock_metadata_addresses": "", "paddock_metadata_named": "", "paddock_metadata_dialled": ":"} {
			if !strings.Contains(defined[name], strconv.Quote(address+suffix)) {
				t.Errorf("%s lacks %s", name, address)
			}
		}
	}
	if got, want := strings.ReplaceAll(defined["paddock_kubernetes_api_endpoints"], ":443", ""), defined["paddock_kubernetes_api_addresses"]; got != want {
		t.Errorf("the API's endpoints are at %s, but its addresses are %s", got, want)
	}
}

// standIns replace what Debian's sysdig 0.29, an ancestor of Falco's engine, lacks. Most become
// words in the process's environment, so the logic around them is tested and the fields are not.
// That sysdig also has the arguments of connect, kill and unshare on the call's entry, where
// Falco 0.42 and later have them on its exit.
var standIns = strings.NewReplacer(
	`k8s.pod.label[paddock.dev/sandbox] = "true"`, "proc.env contains labelled",
	"container.id = host", "proc.env contains uncontained",
	"proc.stdin.type in (ipv4, ipv6)", "proc.env contains stdin-is-ip",
	"proc.aexepath contains", "proc.env contains",
	"thread.cap_permitted contains", "proc.env contains",
	"move_mount, fsmount, ", "",
	"%k8s.pod.uid", "%k8s.pod.id",
	"%proc.stdin.name", "%fd.name",
)

// A scene is one process that starts, and then makes at most one call. None of it happens: it is written to a capture file.
type scene struct {
	Run, Path, Under, Facts      string
	Read, Write, Dial, Connected string
	Call                         string
	Fails                        bool
	Want                         string
}

func TestRulesMatchInSysdig(t *testing.T) {
	if _, err := exec.LookPath("sysdig"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal("sysdig is missing; make setup installs it")
		}
		t.Skip("NOT RUN: it needs sysdig (apt-get install --no-install-recommends sysdig)")
	}
	rules, _ := load(t)
	scenes := read[[]scene](t, "testdata/scenes.yaml")
	file := filepath.Join(t.TempDir(), "scenes.scap")
	if err := os.WriteFile(file, record(t, scenes), 0o600); err != nil {
		t.Fatal(err)
	}
	got := make([][]string, len(scenes))
	for _, r := range rules {
		if !slices.ContainsFunc(scenes, func(s scene) bool { return s.Want == r.Rule }) {
			t.Errorf("no scene triggers %s", r.Rule)
		}
		// The star keeps events that lack one of the fields.
		out, err := exec.Command("sysdig", "-r", file, "-p", "*%thread.tid "+standIns.Replace(r.Output), standIns.Replace(r.Condition)).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", r.Rule, err, out)
		}
		for line := range strings.Lines(string(out)) {
			tid, err := strconv.Atoi(strings.Fields(line)[0])
			if err != nil {
				t.Fatalf("%s: sysdig printed %q", r.Rule, line)
			}
			got[tid-firstTID] = append(got[tid-firstTID], r.Rule)
		}
	}
	for i, s := range scenes {
		if got := strings.Join(slices.Compact(got[i]), ", "); got != s.Want {
			t.Errorf("%+v: got %q", s, got)
		}
	}
}

const firstTID = 1000

// Event types, as the capture format numbers them. A call's exit follows its entry.
const (
	evGeneric, evOpen, evSocket, evConnect, evKill, evPtrace = 0, 2, 18, 22, 128, 168
	evSetns, evMount, evUnshare, evExecve                    = 240, 256, 284, 292
)

// pack lays values out as the format does: little-endian, and strings with a final zero.
func pack(values ...any) (out []byte) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			value = []byte(text + "\x00")
		}
		var err error
		if out, err = binary.Append(out, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
	return out
}

func block(kind uint32, body []byte) []byte {
	body = append(body, make([]byte, -len(body)&3)...)
	size := uint32(len(body) + 12)
	return pack(kind, size, body, size)
}

func record(t *testing.T, scenes []scene) []byte {
	t.Helper()
	// A header, a machine, and no processes, interfaces or users.
	file := slices.Concat(block(0x0a0d0d0a, pack(uint32(0x1a2b3c4d), uint16(1), uint16(2), int64(-1))),
		block(0x201, pack(uint32(1), int64(1<<30), int64(1<<15), make([]byte, 160))), block(0x215, nil), block(0x219, nil), block(0x220, nil))
	for i, s := range scenes {
		tid := int64(firstTID + i)
		s.play(t, tid, func(kind uint16, params ...any) {
			var sizes, data []byte
			for _, param := range params {
				sizes, data = pack(sizes, uint16(len(pack(param)))), pack(data, param)
			}
			const headerSize = 26
			event := pack(uint16(0), int64(len(file)), tid, uint32(headerSize+len(sizes)+len(data)), kind, uint32(len(params)), sizes, data)
			file = append(file, block(0x216, event)...)
		})
	}
	return file
}

func (s scene) play(t *testing.T, tid int64, emit func(kind uint16, params ...any)) {
	t.Helper()
	var zero32 uint32
	var zero64 int64
	words := strings.Fields(s.Run)
	var args []byte
	for _, word := range words[1:] {
		args = pack(args, word)
	}
	environment := cmp.Or(s.Facts, "labelled") + " " + cmp.Or(s.Under, "/usr/bin/containerd-shim-runc-v2")
	emit(evExecve, cmp.Or(s.Path, path.Join("/usr/bin", words[0])))
	emit(evExecve+1, zero64, words[0], args, tid, tid, int64(1), "/", zero64, zero64, zero64, zero32, zero32, zero32,
		words[0], []byte{}, environment, zero32, tid, zero32, zero32)

	fd := int64(3)
	if s.Fails {
		fd = -1
	}
	switch {
	case s.Read != "":
		emit(evOpen+1, fd, s.Read, uint32(1), zero32, zero32)
	case s.Write != "":
		emit(evOpen+1, fd, s.Write, uint32(2), zero32, zero32)
	case s.Dial != "":
		emit(evConnect, fd, socketAddress(s.Dial))
	case s.Connected != "":
		emit(evSocket, uint32(2), uint32(1), zero32)
		emit(evSocket+1, fd)
		emit(evConnect, fd, []byte{})
		emit(evConnect+1, zero64, slices.Concat(socketAddress("192.0.2.9:50000"), socketAddress(s.Connected)[1:]))
	case s.Call != "":
		call, known := calls[s.Call]
		if !known {
			t.Fatalf("%+v: no such call", s)
		}
		emit(call.kind, call.params...)
	}
}

// calls hold the capture format's own numbers for flags and calls, which are not the kernel's.
var calls = map[string]struct {
	kind   uint16
	params []any
}{
	"mount":         {evMount + 1, []any{int64(-1), "none", "/mnt", "tmpfs"}},
	"setns":         {evSetns + 1, []any{int64(-1)}},
	"ptrace":        {evPtrace, []any{uint16(1), int64(7)}},
	"init_module":   {evGeneric, []any{uint16(76), uint16(0)}},
	"unshare user":  {evUnshare, []any{uint32(1 << 20)}},
	"unshare files": {evUnshare, []any{uint32(1)}},
	"kill -9 1":     {evKill, []any{int64(1), uint8(9)}},
	"kill -0 1":     {evKill, []any{int64(1), uint8(0)}},
	"kill -9 12":    {evKill, []any{int64(12), uint8(9)}},
}

func socketAddress(text string) []byte {
	const unix, ipv4, ipv6 = uint8(1), uint8(2), uint8(10)
	peer, err := netip.ParseAddrPort(text)
	switch {
	case err != nil:
		return pack(unix, text)
	case peer.Addr().Is4():
		return pack(ipv4, peer.Addr().AsSlice(), peer.Port())
	}
	return pack(ipv6, peer.Addr().AsSlice(), peer.Port())
}
