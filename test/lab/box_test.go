package lab_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// gVisor has its own terminals, descriptors and network stack, so what the guest's tests show on Linux is shown again here.
func TestASandboxIsAnOrdinaryLinuxBox(t *testing.T) {
	ns, env := labtest.NewStarter(t)
	labtest.Shell(t, env, "paddock create box")
	paddock, err := client.New(client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	box, err := paddock.Attach(t.Context(), client.AttachOptions{Namespace: string(ns), Name: "box"})
	if err != nil {
		t.Fatal(err)
	}
	run := func(t *testing.T, cmd client.Command, script string) string {
		t.Helper()
		var output strings.Builder
		cmd.Args, cmd.Stdout, cmd.Stderr = []string{"sh", "-c", script}, &output, &output
		if result, err := box.Exec(t.Context(), cmd); err != nil || result.ExitCode != 0 {
			t.Fatalf("%.80s: %+v, %v: %s", script, result, err, &output)
		}
		return strings.TrimSpace(output.String())
	}

	t.Run("a small guest", func(t *testing.T) {
		// gVisor's own figure counts what is mapped, in steps of 2 MiB, whether or not it is touched. So the program is measured out here.
		figures := strings.Fields(labtest.Shell(t, env, "cd "+t.TempDir()+`
			paddock cp box:/.paddock/paddock-guest guest; chmod +x guest; stat -c %s guest
			./guest serve --root work --bind 127.0.0.1 --port 0 2>log &
			timeout 60 sh -c 'until grep -q listening log; do sleep 0.1; done'
			awk '/VmRSS/{print $2}' /proc/$!/status; kill $!`))
		bytes, _ := strconv.Atoi(figures[0])
		resident, _ := strconv.Atoi(figures[1])
		if t.Logf("%d KiB on disk, %d KiB resident", bytes>>10, resident); bytes == 0 || bytes >= 20<<20 || resident == 0 || resident >= 15<<10 {
			t.Error("want under 20 MiB and 15 MiB")
		}
	})
	t.Run("a long script", func(t *testing.T) {
		if got := run(t, client.Command{}, "wc -l <<'END'\n"+strings.Repeat("0123456789\n", 14_000)+"END"); got != "14000" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("paths outside the work folder", func(t *testing.T) {
		if got := labtest.Shell(t, env, "echo hi | paddock cp - box:/tmp/x; paddock exec box -- cat /tmp/x; paddock cp box:/proc/version -"); !strings.HasPrefix(got, "hi\nLinux") {
			t.Errorf("got %q", got)
		}
		for _, name := range []string{"/workspace/tmp/y", "workspace/tmp/y", "/tmp/y"} {
			script := `echo $0 >/tmp/sent; curl -fsS -F "file=@/tmp/sent;filename=$0" localhost:61997/upload >&2; cat /workspace/tmp/y`
			if got := labtest.Shell(t, env, "paddock exec box -- sh -c '"+script+"' "+name); got != name {
				t.Errorf("agent-sandbox's upload to %s: got %q", name, got)
			}
		}
		if err := box.Upload(t.Context(), "/etc/passwd", strings.NewReader("")); err == nil {
			t.Error("an upload replaced a file that no command could")
		}
	})
	t.Run("an upload that would fill the memory", func(t *testing.T) {
		if err := box.Upload(t.Context(), "/dev/shm/big", io.LimitReader(rand.NewChaCha8([32]byte{}), 1<<30)); err == nil || !strings.Contains(err.Error(), "out of memory") {
			t.Errorf("got %v", err)
		}
		if left := run(t, client.Command{}, "ls -A /dev/shm"); left != "" {
			t.Errorf("it left %s", left)
		}
	})
	t.Run("Backspace", func(t *testing.T) {
		run(t, client.Command{Terminal: &client.Terminal{}, Stdin: strings.NewReader("aé\x7fb\n")}, "head -n 1 >typed")
		if got := run(t, client.Command{}, "od -An -tx1 typed"); got != "61 62 0a" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("servers on the usual ports", func(t *testing.T) {
		await := func(port int, path, want string) {
			t.Helper()
			testenv.Eventually(t, func() error { return expectPage(box.HTTPClient(port), path, want) })
		}
		await(8888, "/", "The sandbox is ready")
		run(t, client.Command{}, "echo mine >index.html")
		for port, address := range map[int]string{8888: "0.0.0.0", 8080: "127.0.0.1", 9090: "::1"} {
			if _, err := box.Start(t.Context(), client.Command{Args: []string{"python3", "-m", "http.server", "--bind", address, strconv.Itoa(port)}}); err != nil {
				t.Fatal(err)
			}
			await(port, "/", "mine")
		}
		await(8888, "/exists/index.html", `"exists":true`)
	})
}

func expectPage(web *http.Client, path, want string) error {
	resp, err := web.Get("http://sandbox" + path)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); !strings.Contains(string(body), want) {
		return fmt.Errorf("%s: got %s %q, want %q", path, resp.Status, body, want)
	}
	return nil
}
