package e2b

import (
	"io"
	"net/http"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/clients/e2bclient"
)

var lifecycleCases = []suite.Case{{
	Name:      "create-run-kill",
	Behaviour: "A key creates a sandbox once for each idempotency key, finds it by metadata, runs commands on its files, and kills it.",
	Run: func(t *suite.T) {
		u, _ := withPool(t, 1)
		order := e2bclient.Order{Metadata: map[string]string{"chat": "7"}, IdempotencyKey: "first"}
		sandbox := u.create(order)
		suite.Equal(t, "the sandbox of the same create again", u.create(order).ID, sandbox.ID)
		for query, want := range map[string]int{"chat%3D7": 1, "chat%3D8": 0} {
			var found []e2bclient.Sandbox
			u.call(http.MethodGet, "/v2/sandboxes?metadata="+query, nil, &found)
			suite.Equal(t, "the number of sandboxes with "+query, len(found), want)
		}
		t.Must(u.Write(t.Ctx, sandbox, "job.sh", "exit 3"), "write a file")
		code, err := u.Run(t.Ctx, sandbox, io.Discard, "sh", "job.sh")
		t.Must(err, "run the file")
		suite.Equal(t, "its exit code", code, 3)
		u.call(http.MethodDelete, sandbox.Path(), nil, nil)
		t.Eventually("404 for the killed sandbox", func() error {
			return refused(u.Call(t.Ctx, http.MethodGet, sandbox.Path(), nil, nil), http.StatusNotFound, "")
		})
	},
}, {
	Name:      "timeout-ends-sandbox",
	Behaviour: "A sandbox ends at the timeout that its owner last set.",
	Run: func(t *suite.T) {
		u, _ := withPool(t, 1)
		sandbox := u.create(e2bclient.Order{})
		u.call(http.MethodPost, sandbox.Path()+"/timeout", map[string]int{"timeout": 1}, nil)
		t.Eventually("404 after the timeout", func() error {
			return refused(u.Call(t.Ctx, http.MethodGet, sandbox.Path(), nil, nil), http.StatusNotFound, "")
		})
	},
}, {
	Name:      "pause-keeps-files-and-variables",
	Behaviour: "A paused sandbox runs nothing. Once it is resumed, it has its files and its variables.",
	Needs:     []cluster.Feature{cluster.NodeAgent},
	Run: func(t *suite.T) {
		u, _ := withPool(t, 1)
		sandbox := u.create(e2bclient.Order{Variables: map[string]string{"CHAT": "seven"}})
		t.Must(u.Write(t.Ctx, sandbox, "notes", "kept "), "write a file")
		u.pause(sandbox)
		t.Eventually("502 for a command in the paused sandbox", func() error {
			_, err := u.Run(t.Ctx, sandbox, io.Discard, "true")
			return refused(err, http.StatusBadGateway, "paused")
		})
		u.resume(sandbox)
		suite.Equal(t, "the file and the variable", u.run(sandbox, "sh", "-c", `cat notes; echo "$CHAT"`), "kept seven")
	},
}}

func (u user) pause(sandbox e2bclient.Sandbox) {
	u.call(http.MethodPost, sandbox.Path()+"/pause", struct{}{}, nil)
}

func (u user) resume(sandbox e2bclient.Sandbox) {
	u.call(http.MethodPost, sandbox.Path()+"/connect", map[string]int{"timeout": 3600}, nil)
}
