package rules

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/node/internal/trace"
)

// subject is what a condition is about.
type subject struct {
	*trace.Event
	namespace, pod, apiAddress string
}

type field struct {
	kind  *cel.Type
	value func(*subject) ref.Val
}

func text(of func(*subject) string) field {
	return field{cel.StringType, func(s *subject) ref.Val { return types.String(of(s)) }}
}

func number(of func(*subject) int64) field {
	return field{cel.IntType, func(s *subject) ref.Val { return types.Int(of(s)) }}
}

func truth(of func(*subject) bool) field {
	return field{cel.BoolType, func(s *subject) ref.Val { return types.Bool(of(s)) }}
}

func texts(of func(*subject) []string) field {
	return field{cel.ListType(cel.StringType), func(s *subject) ref.Val { return types.NewStringList(types.DefaultTypeAdapter, of(s)) }}
}

var metadataAddresses = func() (addresses []string) {
	for _, prefix := range egresswire.Metadata {
		addresses = append(addresses, prefix.Addr().String())
	}
	return addresses
}()

// fields have Falco's names where it has the like. One that an event lacks is empty.
var fields = map[string]field{
	"proc.name":               text(func(s *subject) string { return s.Process }),
	"proc.cmdline":            text(func(s *subject) string { return s.CommandLine }),
	"proc.exepath":            text(func(s *subject) string { return s.Program }),
	"proc.args":               texts(func(s *subject) []string { return s.Args }),
	"proc.pid":                number(func(s *subject) int64 { return s.PID }),
	"proc.stdin.is_ip_socket": truth(func(s *subject) bool { return s.StdinIsIPSocket }),
	"user.uid":                number(func(s *subject) int64 { return s.UID }),
	"fd.name":                 text(func(s *subject) string { return s.Path }),
	"fd.sip":                  text(func(s *subject) string { return peerAddress(s.Event) }),
	"fd.sport":                number(func(s *subject) int64 { return int64(s.Peer.Port()) }),
	"evt.is_open_write":       truth(func(s *subject) bool { return s.Writes }),
	"syscall.name":            text(func(s *subject) string { return s.Call }),
	"syscall.args": {cel.ListType(cel.IntType), func(s *subject) ref.Val {
		return types.NewDynamicList(types.DefaultTypeAdapter, s.CallArgs[:])
	}},
	"k8s.ns.name":        text(func(s *subject) string { return s.namespace }),
	"k8s.pod.name":       text(func(s *subject) string { return s.pod }),
	"k8s.api.address":    text(func(s *subject) string { return s.apiAddress }),
	"metadata.addresses": texts(func(*subject) []string { return metadataAddresses }),
}

func peerAddress(event *trace.Event) string {
	if !event.Peer.IsValid() {
		return ""
	}
	return event.Peer.Addr().String()
}

// ResolveName implements cel.Activation.
func (s *subject) ResolveName(name string) (any, bool) {
	if field, known := fields[name]; known {
		return field.value(s), true
	}
	return nil, false
}

// Parent implements cel.Activation.
func (*subject) Parent() cel.Activation { return nil }

func environment() (*cel.Env, error) {
	options := []cel.EnvOption{
		ext.Math(), ext.Strings(), cel.ASTValidators(cel.ValidateRegexLiterals()),
		cel.Function("host", cel.Overload("host_string", []*cel.Type{cel.StringType}, cel.StringType, cel.UnaryBinding(host))),
	}
	for name, field := range fields {
		options = append(options, cel.Variable(name, field.kind))
	}
	return cel.NewEnv(options...)
}

// host reads an argument as curl would: a URL whose scheme may be left out.
func host(argument ref.Val) ref.Val {
	text := string(argument.(types.String))
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return types.String("")
	}
	return types.String(strings.ToLower(parsed.Hostname()))
}

// Describe returns the fields of an event that go into an alert.
func Describe(event *trace.Event) map[string]string {
	if event.Kind == trace.Drop {
		return map[string]string{"evt.type": string(event.Kind), "evt.count": strconv.FormatInt(event.Dropped, 10)}
	}
	described := map[string]string{
		"evt.type": string(event.Kind), "syscall.name": event.Call, "fd.name": event.Path,
		"proc.name": event.Process, "proc.cmdline": event.CommandLine, "proc.exepath": event.Program,
		"proc.pid": strconv.FormatInt(event.PID, 10), "user.uid": strconv.FormatInt(event.UID, 10),
	}
	if event.Peer.IsValid() {
		described["fd.sip"], described["fd.sport"] = peerAddress(event), strconv.Itoa(int(event.Peer.Port()))
	}
	return described
}
