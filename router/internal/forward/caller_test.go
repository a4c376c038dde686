package forward

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestCallersCannotChooseWhoTheyAre(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body) // Trailers come after it.
		if all := fmt.Sprint(req.Header, req.Trailer); strings.Contains(all, "forged") || strings.Contains(all, "h2c") {
			t.Errorf("the sandbox saw %s", all)
		}
		say(w, fmt.Sprint(req.Header["X-Paddock-Caller"], req.Header["X-Paddock-Caller-Via"]))
	})
	for _, rest := range []string{
		"X-Paddock-Caller: forged\r\nx-paddock-caller: forged\r\nX-PADDOCK-CALLER-VIA: forged\r\n\r\n",
		"X_Paddock_Caller: forged\r\nX-Paddock-Caller_Via: forged\r\nx.paddock~caller: forged\r\n\r\n",
		"Connection: X-Paddock-Caller, x-paddock-caller-via\r\n\r\n",
		"Connection: Upgrade, X-Paddock-Caller\r\nUpgrade: websocket\r\nX-Paddock-Caller-Via: forged\r\n\r\n",
		"Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
		"Connection: Upgrade\r\nUpgrade: websocket, h2c\r\n\r\n",
		"Trailer: X-Paddock-Caller\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nX-Paddock-Caller: forged\r\nAuthorization: forged\r\n\r\n",
		"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nX-Paddock-Caller: forged\r\n\r\n",
	} {
		conn, _ := r.router.Dial()
		fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: router\r\nX-Sandbox-ID: box\r\n", rest)
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		r.expect(resp, "[ada] [token]")
	}
}

func TestACallerWithNoNameCannotSupplyOne(t *testing.T) {
	h := http.Header{"X-Paddock-Caller": {"forged"}, "Xapaddock-Caller": {"unrelated"}}
	nameCaller(h, "", "port-forward")
	if got := fmt.Sprint(h); got != "map[X-Paddock-Caller-Via:[port-forward] Xapaddock-Caller:[unrelated]]" {
		t.Errorf("got %s", got)
	}
}

func FuzzAnyNameFitsInAHeader(f *testing.F) {
	for _, name := range []string{"system:serviceaccount:a:b", "ada\r\nX: y", " é%41,b\xff"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		escaped := escapeName(name)
		if back, err := url.PathUnescape(escaped); err != nil || back != name || strings.ContainsAny(escaped, "\r\n\x00 ,") {
			t.Errorf("%q became %q", name, escaped)
		}
	})
}
