package upgrade_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// TestOldGuestWithNewClients has a sandbox sleep with its memory under the last release, and so with that release's guest.
func TestOldGuestWithNewClients(t *testing.T) {
	var guest string
	upgrade(t, []scenario{{"asleep", func(t *testing.T, s *sandbox) {
		start(t, s)
		guest = s.run(t, describeGuest)
		s.fallAsleep(t)
	}, func(t *testing.T, s *sandbox) {
		useClients := func(when string) {
			if now := s.run(t, describeGuest); now != guest {
				t.Fatalf("%s, the guest is\n%s\nand under the last release it was\n%s", when, now, guest)
			}
			// A container that the kubelet restarts must come up where the router looks for it.
			if got := s.pod(t, `{.spec.containers[0].startupProbe.httpGet.port}{.metadata.annotations.paddock\.dev/guest-port}`); got != "8888" {
				t.Errorf("%s, the pod's probe and annotation are %q, want a probe of 8888 alone", when, got)
			}
			useEachClient(t, when, s)
		}
		s.expectSame(t)
		useClients("after the first wake")
		s.expectToSleepAgain(t)
		useClients("after sleeping again")
	}}})
}

// describeGuest prints the checksum of the guest's program, and the port that it was started with.
const describeGuest = `sha256sum /.paddock/paddock-guest; tr '\0' ' ' </proc/1/cmdline | grep -o -e '--port [0-9]*'`

func useEachClient(t *testing.T, name string, s *sandbox) {
	t.Run(name, func(t *testing.T) {
		t.Run("commands", s.useCommands)
		t.Run("cp", s.useCopy)
		t.Run("port-forward", s.usePortForward)
		t.Run("MCP", s.useMCP)
		t.Run("SDK", s.useSDK)
	})
}

// script runs a user's script, in which $box is the claim and $dir an empty folder, and checks what it prints.
func (s *sandbox) script(t *testing.T, script string, wants ...string) {
	t.Helper()
	env := append(os.Environ(), "cli="+s.cli, "ns="+string(s.ns), "box="+s.claim, "dir="+t.TempDir())
	expectText(t, labtest.Shell(t, env, `paddock() { "$cli" "$1" --namespace "$ns" "${@:2}"; }`+"\n"+script), wants...)
}

func expectText(t *testing.T, output string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(output, want) {
			t.Errorf("%q is missing in:\n%s", want, output)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *sandbox) useCommands(t *testing.T) {
	s.script(t, `echo hello | paddock exec -i $box -- sh -c 'tr a-z A-Z; exit 3' || echo "code $?"`, "HELLO\ncode 3")
	s.script(t, `paddock exec -t $box -- sh -c 'test -t 1 && stty size'`, "24 80")
	s.script(t, `paddock ps $box | grep running`, "python3 -c")
	s.script(t, `id=$(paddock exec -d $box -- sh -c 'echo began; touch /tmp/began; exec sleep 600')
		paddock exec --timeout 5m $box -- sh -c 'until rm /tmp/began 2>/dev/null; do sleep 0.1; done'
		paddock kill $box $id
		paddock attach $box $id || echo "code $?"`, "began\ncode 143")
	// The first of these ran under the last release.
	s.script(t, `paddock history $box`, "mkdir src", "tr a-z A-Z")
}

func (s *sandbox) useCopy(t *testing.T) {
	s.script(t, `cd $dir; mkdir -p tree/deep tree/empty; head -c 300000 /dev/urandom >tree/deep/data
		echo 'echo it ran' >tree/tool; chmod 750 tree/tool; ln -s deep/data tree/link
		paddock cp tree/deep/data $box:single; paddock cp $box:/workspace/single single; cmp single tree/deep/data
		paddock cp tree $box:; paddock exec $box -- sh -c tree/tool
		paddock cp $box:tree back; diff -r --no-dereference tree back; stat -c 'mode %a' back/tool
		paddock exec $box -- rm -r single tree`, "it ran", "mode 750")
}

// usePortForward reaches the counter, which listens only on the sandbox's loopback.
func (s *sandbox) usePortForward(t *testing.T) {
	response, err := http.Get("http://" + labtest.Serve(t, s.command("port-forward", s.claim, ":8000")))
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	s.count++
	expectText(t, string(answer), fmt.Sprint(s.process, " ", s.count))
}

func (s *sandbox) useMCP(t *testing.T) {
	transport := &mcp.CommandTransport{Command: s.command("mcp", "--sandbox", s.claim)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	check(t, err)
	defer session.Close()
	for _, call := range []struct {
		tool  string
		input map[string]any
		want  string
	}{
		{"write_file", map[string]any{"path": "mcp/note", "content": "roan"}, "4 bytes"},
		{"list_files", map[string]any{"path": "mcp"}, "note"},
		{"read_file", map[string]any{"path": "mcp/note"}, "roan"},
		{"run_command", map[string]any{"command": "tr a-z A-Z <mcp/note; rm -r mcp"}, "ROAN"},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: call.tool, Arguments: call.input})
		check(t, err)
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, call.want) {
			t.Errorf("%s: got %q, want %q", call.tool, text, call.want)
		}
	}
}

func (s *sandbox) useSDK(t *testing.T) {
	ctx := t.Context()
	paddock, err := client.New(client.Options{})
	check(t, err)
	defer paddock.Close()
	box, err := paddock.Attach(ctx, client.AttachOptions{Namespace: string(s.ns), Name: s.claim})
	check(t, err)

	var output bytes.Buffer
	from, to := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(from, "first"), []byte("roan\n"), 0o600))
	check(t, box.UploadDir(ctx, from, "sdk", client.CopyOptions{}))
	check(t, box.Upload(ctx, "sdk/second", strings.NewReader("bay\n")))
	process, err := box.Start(ctx, client.Command{Args: []string{"sh", "-c", "sort first second | tee sorted"}, Dir: "sdk"})
	check(t, err)
	_, err = process.Wait(ctx, &output, nil)
	check(t, err)
	check(t, box.Download(ctx, "sdk/sorted", &output))
	check(t, box.DownloadDir(ctx, "sdk", to, client.CopyOptions{}))
	sorted, err := os.ReadFile(filepath.Join(to, "sorted"))
	check(t, err)
	expectText(t, output.String()+string(sorted), strings.Repeat("bay\nroan\n", 3))

	terminal := &client.Terminal{Size: client.TerminalSize{Rows: 31, Columns: 97}}
	_, err = box.Exec(ctx, client.Command{Args: []string{"sh", "-c", "stty size; rm -r sdk"}, Terminal: terminal, Stdout: &output})
	check(t, err)
	expectText(t, output.String(), "31 97")
	commands, err := box.Commands(ctx)
	check(t, err)
	expectText(t, fmt.Sprint(commands), "mkdir src", "stty size; rm -r sdk")
}
