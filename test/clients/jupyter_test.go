package clients_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// jupyter has no flags, so it listens on localhost:8888, checks the Host header and makes up a token.
const jupyter = "PYTHONPATH=/workspace/site LD_LIBRARY_PATH=/workspace/site python3 -m jupyter_server >log 2>&1 || touch failed"

// awaitJupyter prints the file in which Jupyter describes itself, or else its log.
const awaitJupyter = `until grep -qs version ~/.local/share/jupyter/runtime/jpserver-*.json; do
	[ ! -e failed ] || { cat log; exit 1; }
	sleep 0.5
done
cat ~/.local/share/jupyter/runtime/jpserver-*.json`

func TestJupyterOnItsDefaultPortRunsACell(t *testing.T) {
	require(t, "micromamba")
	_, env := labtest.NewStarter(t)
	version := labtest.Shell(t, env, `paddock run -- python3 -c 'import sys; print(*sys.version_info[:2], sep=".")'`)
	site := t.TempDir() + "/site"
	bin := condaEnv(t, "pip libstdcxx python="+version)
	labtest.Shell(t, env, bin+"/python -m pip install --quiet --target "+site+" jupyter-server==2.21.1 ipykernel==7.4.0")
	// ZeroMQ needs the C++ library, which the lab's image lacks.
	labtest.Shell(t, env, "cp "+bin+"/../lib/{libstdc++.so.6,libgcc_s.so.1} "+site)

	// The lab's image has no Jupyter, so the template's command waits for it to be copied in.
	for name, c := range map[string]struct{ command, start string }{
		"as a background process":   {"", "paddock exec -d box -- sh -c '" + jupyter + "'"},
		"as the template's command": {"until [ -e copied ]; do sleep 0.2; done; " + jupyter + "; sleep 600", "paddock exec box -- touch copied"},
	} {
		t.Run(name, func(t *testing.T) {
			ns, env, spare := labtest.NewWarmStarter(t, c.command)
			labtest.Shell(t, env, "paddock create box; tar -C "+site+"/.. -c site | paddock exec -i box -- tar -x; "+c.start)
			described := labtest.Shell(t, env, "paddock exec --timeout 5m box -- sh -c '"+awaitJupyter+"'")
			var server struct{ URL, Token string }
			if err := json.Unmarshal([]byte(described), &server); err != nil || server.URL != "http://localhost:8888/" {
				t.Fatalf("want Jupyter at its default address: %s, %v", described, err)
			}

			paddock, err := client.New(client.Options{})
			check(t, err)
			defer paddock.Close()
			sandbox, err := paddock.Attach(t.Context(), client.AttachOptions{Namespace: string(ns), Name: "box"})
			check(t, err)
			got := runCell(t, sandbox.HTTPClient(8888), server.Token, `import socket; open("made", "w").write("by a cell"); print(6 * 7, socket.gethostname())`)
			if got != "42 "+spare+"\n" {
				t.Errorf("the cell printed %q", got)
			}
			// The guest still answers callers who name the same port.
			if got := labtest.Shell(t, env, "paddock cp box:made -"); got != "by a cell" {
				t.Errorf("the cell's file has %q", got)
			}
			if restarts := ns.Get(t, "pod/"+spare, "{.status.containerStatuses[0].restartCount}"); restarts != "0" {
				t.Errorf("the sandbox restarted %s times", restarts)
			}
		})
	}
}

// runCell starts a kernel, and returns what the code prints. The token is in the query, because the router keeps the
// header Authorization for itself.
func runCell(t *testing.T, router *http.Client, token, code string) (printed string) {
	var kernel struct{ ID string }
	testenv.Eventually(t, func() error {
		resp, err := router.Post("http://sandbox/api/kernels?token="+token, "application/json", strings.NewReader("{}"))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		if resp.StatusCode != http.StatusCreated {
			return fmt.Errorf("start a kernel: %s: %.300s", resp.Status, body)
		}
		return json.Unmarshal(body, &kernel)
	})

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, "ws://sandbox/api/kernels/"+kernel.ID+"/channels?token="+token, &websocket.DialOptions{HTTPClient: router})
	check(t, err)
	defer func() { _ = conn.CloseNow() }()
	type object = map[string]any
	check(t, wsjson.Write(ctx, conn, object{
		"channel": "shell", "parent_header": object{}, "metadata": object{}, "content": object{"code": code, "silent": false},
		"header": object{"msg_id": "cell", "msg_type": "execute_request", "session": "test", "username": "test", "version": "5.3"},
	}))
	for {
		var message struct {
			Parent struct {
				ID string `json:"msg_id"`
			} `json:"parent_header"`
			Content struct {
				Text, Evalue string
				State        string `json:"execution_state"`
			}
		}
		check(t, wsjson.Read(ctx, conn, &message))
		if message.Parent.ID != "cell" {
			continue
		}
		if printed += message.Content.Text + message.Content.Evalue; message.Content.State == "idle" {
			return printed
		}
	}
}
