package sleep_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// With its default flags, runsc deadlocks when it restores a socket that was saved in the middle of its handshake.
func TestASandboxThatIsOpeningConnectionsWakesWithItsMemory(t *testing.T) {
	c := startCounterFrom(t, labtest.File(t, "test/sleep/testdata/claim.yaml"))
	c.run("cat >/tmp/connections.py <<'END'\n" + labtest.File(t, "test/sleep/testdata/connections.py") + "END")
	const await = `await() { for i in $(seq 600); do [ -e "$1" ] && return; sleep 0.1; done; cat /tmp/report >&2; exit 1; }; `
	// The second round saves whatever the first restore has left of those sockets.
	for range 2 {
		// In /proc/net/tcp, the state 02 is SYN_SENT.
		c.run(await + `rm -f /tmp/ready /tmp/woken /tmp/done; setsid python3 /tmp/connections.py >/tmp/report 2>&1 </dev/null &
			await /tmp/ready; awk '$4 == "02"' /proc/net/tcp | grep -q .`)
		c.ns.Kubectl(t, "delete", "pod", c.podName(), labtest.Patience)
		c.expectSame()
		if report := c.run(await + "touch /tmp/woken; await /tmp/done; cat /tmp/report"); !strings.Contains(report, "loopback: kept outside ended: True") {
			t.Fatalf("after the wake, the program says %q", report)
		}
	}
}

// runsc never frees the port of an outside connection that was saved in TIME_WAIT.
func TestAServerWithoutReuseAddrCanRestartAfterAWake(t *testing.T) {
	c := startCounterFrom(t, labtest.File(t, "test/sleep/testdata/claim.yaml"))
	// Unlike http.server's own class, TCPServer does not set SO_REUSEADDR. It closes each connection after one response.
	const listen = `python3 -c 'import http.server, socketserver
server = socketserver.TCPServer(("", 9000), http.server.SimpleHTTPRequestHandler)
`
	c.run("setsid " + listen + `server.serve_forever()' >/dev/null 2>&1 </dev/null & echo $! >/tmp/server.pid
		for i in $(seq 600); do grep -q ':2328 ' /proc/net/tcp && break; sleep 0.1; done`) // 2328 is 9000 in hexadecimal.
	for range 50 {
		resp, err := c.sandbox.HTTPClient(9000).Get("http://counter/")
		must(t, err)
		_, err = io.Copy(io.Discard, resp.Body)
		must(t, errors.Join(err, resp.Body.Close()))
		if resp.StatusCode != http.StatusOK {
			t.Fatalf("the server answered %s", resp.Status)
		}
	}
	c.ns.Kubectl(t, "delete", "pod", c.podName(), labtest.Patience)
	c.expectSame()
	c.run(`pid=$(cat /tmp/server.pid); kill $pid; for i in $(seq 100); do kill -0 $pid 2>/dev/null || break; sleep 0.1; done; ` + listen + "'")
}
