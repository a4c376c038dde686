package router

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

type auditLine struct {
	Caller, Via, TokenID, Namespace, Sandbox, UID, Method, Path, Result string
	Port, Status                                                        int
}

// audited stops the replica and returns its log.
func (r *replica) audited() (text string, lines []auditLine) {
	r.drain()
	<-r.stopped
	raw, err := os.ReadFile(r.auditFile)
	check(r.t, err)
	for line := range strings.Lines(string(raw)) {
		var parsed auditLine
		check(r.t, json.Unmarshal([]byte(line), &parsed))
		lines = append(lines, parsed)
	}
	return string(raw), lines
}

func TestEveryRequestLeavesOneAuditLine(t *testing.T) {
	n := newTenant(t)
	uid := string(n.running("box").UID)
	ada, idle := n.account("ada", proxyRule()), n.account("idle")
	r := startReplica(t)
	r.port = listen(t, "127.0.0.1:0", func(w http.ResponseWriter, req *http.Request) {
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, req.Header.Get(guestwire.HeaderCallerVia), " ", req.Header.Get(guestwire.HeaderCaller), req.Header.Get("Authorization"), ".")
		if req.URL.Path == "/stream" {
			w.(http.Flusher).Flush()
			<-req.Context().Done()
		}
	})
	port, _ := strconv.Atoi(r.port)

	c := call{in: n, name: "box", token: ada.token}
	r.expect(c, "token "+ada.user+".")
	holder := r.scoped(c, "")
	r.expect(holder, "scoped-token "+ada.user+".")
	r.expect(call{in: n, name: "box", token: idle.token}, forbidden)
	r.expect(call{in: n, name: "box", token: "hunter2"}, unauthenticated)
	r.expect(call{in: n, name: "Box"}, "400")
	stream := c.request(r.traffic, r.port, nil)
	stream.URL.Path, stream.URL.RawQuery = "/stream", "password=hunter2"
	resp, err := http.DefaultClient.Do(stream)
	check(t, err)
	defer resp.Body.Close()

	text, got := r.audited()
	used := slices.IndexFunc(got, func(l auditLine) bool { return l.TokenID != "" })
	if used < 0 {
		t.Fatalf("no line has a token's id:\n%s", text)
	}
	id := got[used].TokenID
	// A caller can have its answer before its line is recorded.
	anyOrder := cmpopts.SortSlices(func(a, b auditLine) bool { return fmt.Sprint(a) < fmt.Sprint(b) })
	if diff := cmp.Diff([]auditLine{
		{ada.user, "token", "", n.name, "box", uid, "POST", "/execute", "Forwarded", port, 202},
		{ada.user, "token", id, n.name, "box", uid, "POST", "/v1/tokens", "Minted", 0, 200},
		{ada.user, "scoped-token", id, n.name, "box", uid, "POST", "/execute", "Forwarded", port, 202},
		{idle.user, "token", "", n.name, "box", "", "POST", "/execute", "Forbidden", port, 403},
		{"", "", "", n.name, "box", "", "POST", "/execute", "Unauthenticated", port, 401},
		{"", "", "", "", "", "", "POST", "/execute", "BadRequest", 0, 400},
		{ada.user, "token", "", n.name, "box", uid, "POST", "/stream", "Aborted", port, 202},
	}, got, anyOrder); diff != "" {
		t.Error(diff)
	}
	for _, secret := range []string{"hunter2", ada.token, holder.token} {
		if strings.Contains(text, secret) {
			t.Errorf("the log holds %s", secret)
		}
	}
	fields := func(line string) []string { return regexp.MustCompile(`"\w+":`).FindAllString(line, -1) }
	first, _, _ := strings.Cut(text, "\n")
	if diff := cmp.Diff(fields(regexp.MustCompile(`(?m)^\{"time".*`).FindString(manual(t))), fields(first)); diff != "" {
		t.Errorf("the manual shows other fields: %s", diff)
	}
}
