// Package clients_test uses the lab from real clients that others wrote, and at a size that the quick tests leave out.
package clients_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func require(t *testing.T, program string) {
	labtest.Require(t)
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("not run: it needs %s", program)
	}
}

func TestTerminalInTmux(t *testing.T) {
	require(t, "tmux")
	_, env := labtest.NewStarter(t)
	socket := filepath.Join(t.TempDir(), "s")
	tmux := func(line string) string { return labtest.Shell(t, env, "tmux -f /dev/null -S "+socket+" "+line) }
	await := func(pattern string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if screen := tmux("capture-pane -p"); !regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
				return fmt.Errorf("the screen lacks %q:\n%s", pattern, screen)
			}
			return nil
		})
	}
	labtest.Shell(t, env, "paddock create box")
	tmux(`new-session -d -x 100 -y 30 'stty -g; paddock exec -it box -- env PS1="inside> " bash --norc; echo "code $?"; stty -g; read; paddock top; echo left top; read'`)
	t.Cleanup(func() { tmux("kill-server") })
	await("^inside>")
	tmux(`send-keys 'while [ "$(stty size)" = "30 100" ]; do sleep 0.1; done; echo now $(stty size)' Enter`)
	await("done; echo now")
	tmux("resize-window -x 120 -y 40")
	await("^now 40 120$")
	tmux(`send-keys 'sh -c "echo napping; exec sleep 600"' Enter`)
	await("^napping$")
	tmux("send-keys C-c")
	await(`^napping\s+(\^C\s+)?inside>`)
	tmux(`send-keys 'echo interrupted $?' Enter`)
	await("^interrupted 130$")
	tmux("send-keys 'exit 7' Enter")
	await(`^code 7\n[0-9a-f]+:`)
	if lines := strings.Split(tmux("capture-pane -p -J"), "\n"); strings.TrimSpace(lines[0]) != strings.TrimSpace(lines[len(lines)-1]) {
		t.Errorf("the terminal's settings were %s, and are %s", lines[0], lines[len(lines)-1])
	}

	tmux("send-keys Enter")
	await(`^box +ready +GVisor`)
	labtest.Shell(t, env, "paddock rm box")
	await("^Sandboxes: 0")
}

func TestGibibyteGoesInAndOutWithFlatMemory(t *testing.T) {
	_, env := labtest.NewStarter(t)
	labtest.Shell(t, env, "paddock create box")
	dir, sum := t.TempDir(), sha256.New()
	file, err := os.Create(dir + "/in")
	if err == nil {
		_, err = io.CopyN(io.MultiWriter(file, sum), rand.NewChaCha8([32]byte{}), 1<<30)
	}
	if err != nil || file.Close() != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf("%x", sum.Sum(nil))
	for _, step := range []string{
		"cp " + dir + "/in box:folder/ && paddock exec box -- sha256sum folder/in",
		"cp box:folder " + dir + "/out && sha256sum " + dir + "/out/in",
		"exec box -- cat folder/in | sha256sum",
	} {
		shell, began := exec.Command("bash", "-o", "pipefail", "-c", "paddock "+step), time.Now()
		shell.Env = env
		got := labtest.Output(t, shell)
		peak := shell.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
		t.Logf("%s: %v, with at most %d MiB", strings.ReplaceAll(step, dir, "."), time.Since(began).Round(time.Second), peak)
		if !strings.HasPrefix(got, want) || peak > 128 {
			t.Errorf("got %s, want %s in under 128 MiB", got, want)
		}
	}
	// A Go program returns memory slowly, so this is near its peak.
	guest, err := strconv.Atoi(labtest.Shell(t, env, `paddock exec box -- awk '/VmRSS/{print int($2/1024)}' /proc/1/status`))
	if t.Logf("the guest has %d MiB", guest); err != nil || guest > 64 {
		t.Errorf("want under 64 MiB: %v", err)
	}
}

func TestPortForwardReachesALoopbackServer(t *testing.T) {
	_, env := labtest.NewStarter(t)
	labtest.Shell(t, env, "paddock create box; echo hello | paddock cp - box:page; paddock exec -d box -- python3 -m http.server --bind 127.0.0.1")
	forward := labtest.Paddock("port-forward", "box", ":8000")
	forward.Env = env
	if got := labtest.Shell(t, env, "curl -fsS --noproxy '*' --retry 30 --retry-all-errors --retry-delay 1 "+labtest.Serve(t, forward)+"/page"); got != "hello" {
		t.Errorf("got %q", got)
	}
}
