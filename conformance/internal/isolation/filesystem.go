package isolation

import (
	"net/http"

	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

var filesystemCases = onEachRuntime("Check that the controller and the guest image come from the same release.", []suite.Case{{
	Name:      "filesystem-is-read-only",
	Behaviour: "With a read-only root, code writes in the work folder and /tmp, and not in the image or the guest's folder.",
	Fix:       "Check that the runtime honours readOnlyRootFilesystem, and that no webhook changes sandboxes' pods.",
	Run: func(t *suite.T) {
		sandbox := subject.Get(t)
		awaitOpen(t, sandbox, write, "/workspace", "/tmp")
		expectClosed(t, sandbox, write, "/", "/etc", "/usr/bin", "/home", "/var/tmp", "/.paddock")
	},
}, {
	Name:      "filesystem-upload-stays-inside",
	Behaviour: "An upload in agent-sandbox's dialect whose parent folder is a link out of the work folder gets 403 and writes nothing.",
	Run: func(t *suite.T) {
		sandbox := subject.Get(t)
		upload := func(path string) fixture.Reply {
			return sandbox.route.With(routerwire.HeaderPort, "8080").Do(t, http.MethodPut, "/v1/files/"+path, "x")
		}
		shell(t, sandbox, "mkdir inside /tmp/outside; ln -s inside near; ln -s ../tmp/outside relative; ln -s /tmp/outside absolute; touch relative/own absolute/own")
		upload("near/file").Expect(t, http.StatusNoContent, "an upload through a link that stays inside")
		for _, path := range []string{"relative/file", "absolute/file", "relative/new/file"} {
			upload(path).Expect(t, http.StatusForbidden, "an upload to "+path)
		}
		suite.Equal(t, "the listing of the links' target", shell(t, sandbox, "ls -A /tmp/outside"), "own")
	},
}, {
	Name:      "filesystem-is-never-reused",
	Behaviour: "The next claim on a pool gets a new pod, with none of a released sandbox's files.",
	Fix:       "Check that no other controller manages these pools, and that no webhook gives their pods a shared volume.",
	Run: func(t *suite.T) {
		const list = "ls /workspace/secret /tmp/secret 2>/dev/null || true"
		pool := fixture.Fill(t, fixture.GuestTemplate(t, t.Options.Images.Busybox), 0)
		used := claim(t, pool, "first")
		suite.Equal(t, "the first claim's files", shell(t, used, "touch /workspace/secret /tmp/secret; "+list), "/tmp/secret\n/workspace/secret")
		// Release the sandbox and make the pool need a spare, which is when a faulty controller would reuse it.
		t.Delete(fixture.Claim(pool, "first"))
		t.Patch(pool, `{"spec":{"replicas":1}}`)
		fixture.AwaitSpares(t, pool, 1)
		next := claim(t, pool, "second")
		t.Expect(next.pod.UID != used.pod.UID, "the next claim to get a new pod", "it has %s again", used.pod.Name)
		suite.Equal(t, "what the next claim finds of them", shell(t, next, list), "")
	},
}})
