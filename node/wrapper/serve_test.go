//go:build linux

package wrapper

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "paddock-wrapper" {
		// Only a runsc that never ends is given little time, so that a busy machine fails no other test.
		if _, err := os.Stat(filepath.Join(filepath.Dir(os.Args[0]), "..", "hangs")); err == nil {
			restoreTimeout = time.Millisecond
		}
		os.Exit(Main(os.Args[1:]))
	}
	m.Run()
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// shim calls the wrapper about one container, in front of a runsc that only writes down what it is asked.
type shim struct {
	dir, bundle, emptyDir string
	pod                   sleepwire.Pod
}

const (
	testPod, testSnapshot = "0123abcd", "4567abcd"
	fakeRunsc             = `#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
echo "$1" >>"${0%/*}/calls"
`
)

func newShim(t *testing.T, hint string) *shim {
	dir := t.TempDir()
	s := &shim{dir, filepath.Join(dir, "container"), filepath.Join(dir, sleepwire.EmptyDirPath(testPod, "work")), sleepwire.PodIn(dir, testPod)}
	config := fmt.Sprintf(`{"annotations": {"io.kubernetes.cri.sandbox-uid": %q, %q: %q}, "mounts": [{"source": %q}, {"source": %q}]}`,
		testPod, sleepwire.AnnotationHint, hint, s.emptyDir, filepath.Join(dir, "volume", "work"))
	must(t, os.Chmod(dir, 0o700), os.Mkdir(s.bundle, 0o700), os.MkdirAll(s.emptyDir, 0o700), os.MkdirAll(filepath.Join(dir, "volume", "work"), 0o700),
		os.WriteFile(filepath.Join(s.bundle, "config.json"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(dir, "runsc"), []byte(fakeRunsc), 0o700), s.pod.Sandbox.Write(sleepwire.Sandbox{ID: "sandbox"}))
	return s
}

// call returns the commands that have reached runsc since the last call.
func (s *shim) call(command string, rest ...string) (string, error) {
	args := append([]string{filepath.Join(s.dir, "bin", "paddock-wrapper"), "--log=" + filepath.Join(s.bundle, "log.json"), command, "container"}, rest...)
	err := (&exec.Cmd{Path: "/proc/self/exe", Args: args, Env: []string{"PATH=" + s.dir + ":" + os.Getenv("PATH")}}).Run()
	calls, _ := os.ReadFile(filepath.Join(s.dir, "calls"))
	return strings.Join(strings.Fields(string(calls)), " "), errors.Join(err, os.RemoveAll(filepath.Join(s.dir, "calls")))
}

func (s *shim) expect(t *testing.T, want, command string, rest ...string) {
	t.Helper()
	if got, err := s.call(command, rest...); got != want || err != nil {
		t.Fatalf("%s %v: runsc got %q (%v), want %q", command, rest, got, err, want)
	}
}

// startSandbox starts a process that passes for the pod's sandbox.
func (s *shim) startSandbox(t *testing.T) *exec.Cmd {
	sandbox := exec.CommandContext(t.Context(), "sh", "-c", "read line", "sandbox", "")
	input, err := sandbox.StdinPipe()
	must(t, err, sandbox.Start())
	t.Cleanup(func() { input.Close() })
	must(t, os.WriteFile(filepath.Join(s.bundle, "init.pid"), fmt.Append(nil, sandbox.Process.Pid), 0o600))
	return sandbox
}

func TestARestoreThatHangsFailsAndItsSandboxIsKilled(t *testing.T) {
	s := newShim(t, sleepwire.HintRestore)
	sandbox := s.startSandbox(t)
	must(t, os.WriteFile(filepath.Join(s.dir, "runsc"), []byte("#!/bin/sh\n[ $2 = --version ] || exec sleep 60"), 0o700),
		os.WriteFile(filepath.Join(s.dir, "hangs"), nil, 0o600), s.pod.Ticket.Write(sleepwire.Ticket{Snapshot: testSnapshot}))
	s.expect(t, "", "start")
	s.expect(t, "", "wait")
	if outcome, err := s.pod.Outcome.Read(); err != nil || !strings.Contains(outcome.Error, "did not end") {
		t.Fatalf("the outcome is %+v, %v", outcome, err)
	}
	if err := sandbox.Wait(); !strings.Contains(fmt.Sprint(err), "killed") {
		t.Errorf("the sandbox ended with %v", err)
	}
}

// A flag that runsc does not know would keep every sandbox from starting.
func TestOnlyARunscThatHasTheConnectionFlagIsGivenIt(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for exitCode, want := range map[int]int{0: 1, 2: 0} {
		must(t, os.WriteFile(filepath.Join(dir, "runsc"), fmt.Append(nil, "#!/bin/sh\nexit ", exitCode), 0o700))
		if got := connectionFlags(); len(got) != want {
			t.Errorf("a runsc that exits with %d gets %q", exitCode, got)
		}
	}
}

func TestARestoreFillsTheEmptyDirsAndLaterStartsAreCold(t *testing.T) {
	s, original := newShim(t, sleepwire.HintRestore), t.TempDir()
	image := filepath.Join(s.dir, sleepwire.SnapshotsDir, testSnapshot)
	var archive bytes.Buffer
	must(t, os.WriteFile(filepath.Join(original, "notes"), []byte("kept"), 0o600), foldertar.Pack(t.Context(), &archive, original),
		os.MkdirAll(image, 0o700), os.WriteFile(filepath.Join(image, sleepwire.ArchiveName("work")), archive.Bytes(), 0o600))
	s.expect(t, "", "start")
	must(t, s.pod.Ticket.Write(sleepwire.Ticket{Snapshot: testSnapshot}))
	s.expect(t, "restore restore wait", "wait")
	text, err := os.ReadFile(filepath.Join(s.emptyDir, "notes"))
	if other, _ := os.ReadDir(filepath.Join(s.dir, "volume", "work")); string(text) != "kept" || len(other) > 0 {
		t.Errorf("the emptyDir has %q (%v), and another kind of volume %v", text, err, other)
	}
	s.expect(t, "start", "start")
}

func TestAPodThatWasNotRestoredNeverStartsCold(t *testing.T) {
	s := newShim(t, sleepwire.HintRestore)
	s.expect(t, "", "kill", "9")
	if got, err := s.call("start"); got != "" || err == nil {
		t.Errorf("runsc got %q, and the shim %v", got, err)
	}
}

func TestAPausedSandboxOutlastsSIGTERMUntilItIsDismissed(t *testing.T) {
	s := newShim(t, sleepwire.HintSavable)
	sandbox := s.startSandbox(t)
	s.expect(t, "kill", "kill", "15")
	must(t, s.pod.Hold.Write(sleepwire.Hold{}))
	s.expect(t, "", "kill", "15")
	if !isSandboxProcess(sandbox.Process.Pid, "sandbox") {
		t.Fatal("SIGTERM has ended the sandbox")
	}
	must(t, s.pod.Dismissed.Write(true))
	if err := sandbox.Wait(); !strings.Contains(fmt.Sprint(err), "killed") {
		t.Errorf("the sandbox ended with %v", err)
	}
}

// The bundle here has no network, so the fence can never be proved.
func TestAWaitingPodWhoseFenceIsNotProvedIsNotRestored(t *testing.T) {
	s := newShim(t, sleepwire.HintRestore)
	s.expect(t, "", "start")
	must(t, s.pod.Fence.Write("127.0.0.1"))
	s.pod.Bell.Ring()
	s.expect(t, "", "wait")
	if outcome, err := s.pod.Outcome.Read(); err != nil || outcome.Restored || !strings.Contains(outcome.Error, "network") {
		t.Errorf("the outcome is %+v, %v", outcome, err)
	}
}
