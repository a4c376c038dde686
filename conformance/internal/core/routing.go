package core

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

var routingCases = []suite.Case{{
	Name:      "router-forwards",
	Behaviour: "A request reaches the named sandbox and port with its method, body and headers, and the sandbox's status comes back.",
	Needs:     needs(cluster.Router),
	Fix:       fixRouter,
	Run: func(t *suite.T) {
		route := echoServer.Get(t)
		got := fixture.Decode[echoed](t, route.With("X-Trace", "7").Do(t, http.MethodPost, "/a/b?c=d", "hello"), "a POST")
		suite.Equal(t, "the request", got.Method+" "+got.Target+" "+got.Body, "POST /a/b?c=d hello")
		suite.Equal(t, "the header X-Trace", got.Headers["x-trace"], "7")
		suite.Equal(t, "the pod", got.Pod, route.Name)
		suite.Equal(t, "the default port", got.Port, 8888)
		suite.Equal(t, "the chosen port", fixture.Decode[echoed](t, route.With(routerwire.HeaderPort, "8899").Get(t, "/"), "port 8899").Port, 8899)
		route.Get(t, "/teapot").Expect(t, http.StatusTeapot, "a path that the sandbox answers so")
	},
}, {
	Name:      "router-keeps-path",
	Behaviour: "Escaped paths and repeated query keys arrive byte for byte.",
	Needs:     needs(cluster.Router),
	Fix:       fixProxy,
	Run: func(t *suite.T) {
		for _, target := range []string{"/list/%2E", "/download/a%2Fb%20c?x=1&x=2", "/a//b/../c?q=%zz;r"} {
			suite.Equal(t, "the path and query", fixture.Decode[echoed](t, echoServer.Get(t).Get(t, target), target).Target, target)
		}
	},
}, {
	Name:      "router-drops-credentials",
	Behaviour: "The caller's Authorization header never reaches the sandbox.",
	Needs:     needs(cluster.Router),
	Fix:       "The router must remove Authorization before it forwards a request.",
	Run: func(t *suite.T) {
		route := echoServer.Get(t)
		caller := route.As(fixture.TenantToken(t, route.Namespace, "caller"))
		fixture.AwaitRoute(t, caller)
		got := fixture.Decode[echoed](t, caller.Get(t, "/"), "a request with a token")
		t.Expect(got.Headers["authorization"] == "", "no Authorization header in the sandbox", "it arrived")
	},
}, {
	Name:      "router-errors",
	Behaviour: "A bad routing header gets 400, and a missing sandbox or closed port 502, each with a JSON detail.",
	Needs:     needs(cluster.Router),
	Fix:       fixProxy,
	Run: func(t *suite.T) {
		route := echoServer.Get(t)
		for _, bad := range []struct {
			header, value string
			status        int
		}{
			{routerwire.HeaderID, "", http.StatusBadRequest},
			{routerwire.HeaderID, "Not_A_Label", http.StatusBadRequest},
			{routerwire.HeaderNamespace, "Not_A_Label", http.StatusBadRequest},
			{routerwire.HeaderPort, "65536", http.StatusBadRequest},
			{routerwire.HeaderPodIP, "not-an-address", http.StatusBadRequest},
			{routerwire.HeaderID, "absent", http.StatusBadGateway},
			{routerwire.HeaderPort, "8900", http.StatusBadGateway},
		} {
			reply := route.With(bad.header, bad.value).Get(t, "/").Expect(t, bad.status, bad.header+": "+bad.value)
			var body routerwire.Error
			t.Expect(json.Unmarshal([]byte(reply.Body), &body) == nil && body.Detail != "", `a body like {"detail": "..."}`, "%s", reply.Body)
		}
	},
}, {
	Name:      "router-timeout",
	Behaviour: "A sandbox that doesn't answer within X-Sandbox-Timeout gives 504.",
	Needs:     needs(cluster.Router),
	Fix:       fixProxy,
	Run: func(t *suite.T) {
		echoServer.Get(t).With(routerwire.HeaderTimeout, "0.5").Get(t, "/hang").Expect(t, http.StatusGatewayTimeout, "a request that hangs")
	},
}, {
	Name:      "router-streams",
	Behaviour: "A response's first chunk arrives before the sandbox has written the rest.",
	Needs:     needs(cluster.Router),
	Fix:       fixProxy,
	Run:       streamsResponse,
}, {
	Name:      "router-websocket",
	Behaviour: "A WebSocket carries text and binary messages both ways.",
	Needs:     needs(cluster.Router),
	Fix:       fixProxy,
	Run:       tunnelsWebSocket,
}}

// streamsResponse does not depend on timing: the server holds back the rest of the response until the case has read the
// first chunk and requested /release.
func streamsResponse(t *suite.T) {
	route := echoServer.Get(t)
	resp, err := route.Open(t, http.MethodGet, "/stream", "")
	t.Must(err, "open the stream")
	defer resp.Body.Close()
	defer time.AfterFunc(t.Options.Patience, func() { _ = resp.Body.Close() }).Stop()
	stream := bufio.NewReader(io.LimitReader(resp.Body, 1<<10))
	first, err := stream.ReadString('\n')
	t.Expect(first == "first\n", "the first chunk while the response is open", "%s, %q, %v", resp.Status, first, err)
	route.Get(t, "/release").Expect(t, http.StatusOK, "a second request during the stream")
	rest, err := io.ReadAll(stream)
	t.Must(err, "read the rest of the stream")
	suite.Equal(t, "the rest of the stream", string(rest), "last\n")
}

func tunnelsWebSocket(t *suite.T) {
	route := echoServer.Get(t)
	ctx, cancel := context.WithTimeout(t.Ctx, t.Options.Patience)
	defer cancel()
	socket, _, err := websocket.Dial(ctx, routerconn.BaseURL+"/websocket", &websocket.DialOptions{HTTPClient: t.Cluster.Router, HTTPHeader: route.Header()})
	t.Must(err, "open a WebSocket")
	defer func() { _ = socket.CloseNow() }()
	for _, message := range []struct {
		kind           websocket.MessageType
		sent, reversed string
	}{{websocket.MessageText, "abc", "cba"}, {websocket.MessageBinary, "\x00\xff", "\xff\x00"}} {
		t.Must(socket.Write(ctx, message.kind, []byte(message.sent)), "send a message")
		kind, reply, err := socket.Read(ctx)
		t.Must(err, "receive a message")
		suite.Equal(t, "the reply's type", kind, message.kind)
		suite.Equal(t, "the reply", string(reply), message.reversed)
	}
}
