package seccomp

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	allow  = "SCMP_ACT_ALLOW"
	errno  = "SCMP_ACT_ERRNO"
	trace  = "SCMP_ACT_TRACE"
	eperm  = 1
	enosys = 38
)

// profile has only the OCI fields that containerd, runc and runsc all honour.
type profile struct {
	DefaultAction   string
	DefaultErrnoRet int
	Syscalls        []rule
}

type rule struct {
	Action   string
	Names    []string
	ErrnoRet int
	Args     []struct {
		Index           int
		Op              string
		Value, ValueTwo uint64
	}
}

func load(t *testing.T, file string) profile {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // containerd drops Docker's conditions, which leaves their allows unconditional.
	var p profile
	if err := decoder.Decode(&p); err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	return p
}

func (r rule) matches(t *testing.T, name string, args [2]uint64) bool {
	matches := slices.Contains(r.Names, name)
	for _, arg := range r.Args {
		switch arg.Op {
		case "SCMP_CMP_EQ":
			matches = matches && args[arg.Index] == arg.Value
		case "SCMP_CMP_MASKED_EQ":
			matches = matches && args[arg.Index]&arg.Value == arg.ValueTwo
		default:
			t.Fatalf("unknown operator %s", arg.Op)
		}
	}
	return matches
}

// answer is what a call gets. Runtimes order rules differently, so rules that disagree are an error.
func (p profile) answer(t *testing.T, name string, args [2]uint64) string {
	answers := map[verdict]string{{allow, 0}: "allowed", {errno, eperm}: "EPERM", {errno, enosys}: "ENOSYS", {trace, 0}: "ENOSYS"}
	var got []string
	for _, r := range p.Syscalls {
		if r.matches(t, name, args) {
			got = append(got, answers[verdict{r.Action, r.ErrnoRet}])
		}
	}
	if got == nil {
		return answers[verdict{p.DefaultAction, p.DefaultErrnoRet}]
	}
	return strings.Join(slices.Compact(got), " and ")
}

type verdict struct {
	action string
	errno  int
}

func TestAnswers(t *testing.T) {
	const (
		thread   = 0x3d0f00
		newUser  = 0x10000000
		newMount = 0x20000
		newNet   = 0x40000000
		sigchld  = 17
		listener = 8
	)
	for _, file := range []string{"runc.json", "gvisor.json"} {
		p := load(t, file)
		for _, c := range []struct {
			calls string
			args  [2]uint64
			want  string
		}{
			{calls: "mount umount2 pivot_root fsopen fsconfig fsmount fspick move_mount open_tree mount_setattr setns", want: "EPERM"},
			{calls: "ptrace process_vm_readv process_vm_writev pidfd_getfd bpf perf_event_open userfaultfd", want: "EPERM"},
			{calls: "keyctl add_key request_key io_uring_setup io_uring_enter io_uring_register", want: "EPERM"},
			{calls: "init_module finit_module kexec_load open_by_handle_at", want: "EPERM"},
			{calls: "clone3 open_tree_attr vmsplice some_future_call", want: "ENOSYS"},
			{"clone unshare", [2]uint64{newUser}, "EPERM"},
			{"clone unshare", [2]uint64{newUser | newMount | sigchld}, "EPERM"},
			{"clone unshare", [2]uint64{newNet}, "EPERM"},
			{"clone", [2]uint64{thread}, "allowed"},
			{"clone", [2]uint64{sigchld}, "allowed"},
			{"socket", [2]uint64{2}, "allowed"},
			{"socket", [2]uint64{17}, "ENOSYS"}, // AF_PACKET
			{"socket", [2]uint64{38}, "ENOSYS"}, // AF_ALG
			{"socket", [2]uint64{40}, "ENOSYS"}, // AF_VSOCK
			{"seccomp", [2]uint64{1}, "allowed"},
			// A listener's verdict outranks SCMP_ACT_TRACE, and could let a call through.
			{"seccomp", [2]uint64{1, listener}, "ENOSYS"},
			// amd64 programs use the first of each pair, which arm64 lacks.
			{calls: "open openat stat newfstatat poll ppoll dup2 dup3 pipe pipe2 epoll_wait epoll_pwait rename renameat", want: "allowed"},
		} {
			for name := range strings.FieldsSeq(c.calls) {
				if got := p.answer(t, name, c.args); got != c.want {
					t.Errorf("%s: %s%#x is %s, want %s", file, name, c.args, got, c.want)
				}
			}
		}
	}
}

// Kata takes a rule with no number to return 0, which is success, and answers unlisted calls with EPERM.
func TestKataGivesTheSameAnswers(t *testing.T) {
	p := load(t, "runc.json")
	p.DefaultErrnoRet = eperm
	for _, r := range p.Syscalls {
		if r.Action == errno && r.ErrnoRet == 0 {
			t.Errorf("the rule for %v has no errnoRet", r.Names)
		}
	}
	// Libraries try these, and fall back to an older call only on ENOSYS.
	for name := range strings.FieldsSeq("clone3 futex_wait getxattrat statmount name_to_handle_at vmsplice") {
		if got := p.answer(t, name, [2]uint64{}); got != "ENOSYS" {
			t.Errorf("%s is %s", name, got)
		}
	}
}

func TestProfilesAreInStep(t *testing.T) {
	runc, gvisor := load(t, "runc.json"), load(t, "gvisor.json")
	// runsc ignores errnoRet, so gvisor.json leaves those calls to its default action.
	shared := slices.DeleteFunc(runc.Syscalls, func(r rule) bool { return r.ErrnoRet == enosys })
	if !reflect.DeepEqual(shared, gvisor.Syscalls) {
		t.Error("the rules of runc.json and gvisor.json differ: make each change in both")
	}
	if gvisor.DefaultAction != trace {
		t.Errorf("gvisor.json's default action is %s, but only %s gives ENOSYS under runsc", gvisor.DefaultAction, trace)
	}
}
