package core

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"strings"

	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var runtimeCases = []suite.Case{{
	Name:      "runtime-warm-claim-runs-code",
	Behaviour: "A warm claim's sandbox runs Python and returns its output and exit code.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixGuest,
	Run: func(t *suite.T) {
		sandbox := fixture.Python.Get(t)
		t.Expect(sandbox.Warm(), "a claim on a full pool to get a spare", "it started cold")
		suite.Equal(t, "the result", fixture.Exec(t, sandbox, "python3", "-c", "print(6*7); raise SystemExit(3)"), fixture.Output{ExitCode: 3, Stdout: "42\n"})
	},
}, {
	Name:      "runtime-execute",
	Behaviour: "POST /execute returns both streams and the exit code, as valid JSON even for binary output.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixGuest,
	Run: func(t *suite.T) {
		got := execute(t, fixture.To(fixture.Python.Get(t)), command{Command: `sh -c 'printf "out\377"; printf err >&2; exit 3'`})
		suite.Equal(t, "the reply", got, executed{Stdout: "out\uFFFD", Stderr: "err", ExitCode: 3})
	},
}, {
	Name:      "runtime-execute-timeout",
	Behaviour: "A command that passes timeout_seconds is stopped and reported as timed out.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixGuest,
	Run: func(t *suite.T) {
		got := execute(t, fixture.To(fixture.Python.Get(t)), command{Command: "sleep 3600", TimeoutSeconds: 1})
		t.Expect(got.TimedOut && got.ExitCode != 0, "timed_out and a failing exit code", "%+v", got)
	},
}, {
	Name:      "runtime-files",
	Behaviour: "A file uploaded to a new folder can be found, listed and downloaded.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixGuest,
	Run:       filesRoundTrip,
}, {
	Name:      "runtime-stays-in-work-folder",
	Behaviour: "File calls that leave the work folder, by .. or by a link, get 403.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixGuest,
	Run: func(t *suite.T) {
		route := fixture.To(fixture.Python.Get(t))
		suite.Equal(t, "the reply to making a link", execute(t, route, command{Command: "sh -c 'echo x >/tmp/outside && ln -s /tmp way-out'"}), executed{})
		upload(t, route, "../tmp/escaped", "x").Expect(t, http.StatusForbidden, "an upload to ../tmp/escaped")
		route.Get(t, "/download/..%2Ftmp%2Foutside").Expect(t, http.StatusForbidden, "a download of ../tmp/outside")
		route.Get(t, "/download/way-out%2Foutside").Expect(t, http.StatusForbidden, "a download through a link")
	},
}, {
	Name:      "runtime-binary-streams",
	Behaviour: "8 MiB of random bytes pass unchanged through an upload, a command's input and output, and a download.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixGuest,
	Run:       binaryStreams,
}}

type command struct {
	Command        string `json:"command"`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty"`
}

type executed struct {
	Stdout, Stderr string
	ExitCode       int  `json:"exit_code"`
	TimedOut       bool `json:"timed_out"`
}

func execute(t *suite.T, route fixture.Route, request command) executed {
	body, err := json.Marshal(request)
	t.Must(err, "encode the command")
	return fixture.Decode[executed](t, route.With("Content-Type", "application/json").Do(t, http.MethodPost, "/execute", string(body)), "POST /execute")
}

func upload(t *suite.T, route fixture.Route, path, content string) fixture.Reply {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", path)
	t.Must(err, "encode the upload")
	fmt.Fprint(file, content)
	t.Must(form.Close(), "encode the upload")
	return route.With("Content-Type", form.FormDataContentType()).Do(t, http.MethodPost, "/upload", body.String())
}

func filesRoundTrip(t *suite.T) {
	type entry struct {
		Name, Type string
		Size       int
	}
	route := fixture.To(fixture.Python.Get(t))
	exists := func() bool {
		return fixture.Decode[struct{ Exists bool }](t, route.Get(t, "/exists/new%2Fdir%2Fa%20b.txt"), "GET /exists").Exists
	}
	suite.Equal(t, "exists, before the upload,", exists(), false)
	route.Get(t, "/download/new%2Fdir%2Fa%20b.txt").Expect(t, http.StatusNotFound, "a missing file")
	upload(t, route, "new/dir/a b.txt", "hello").Expect(t, http.StatusOK, "the upload")
	suite.Equal(t, "exists, after the upload,", exists(), true)
	listing := fixture.Decode[[]entry](t, route.Get(t, "/list/new%2Fdir"), "GET /list")
	t.Expect(len(listing) == 1 && listing[0] == entry{Name: "a b.txt", Type: "file", Size: 5}, "a listing of one 5-byte file", "%+v", listing)
	suite.Equal(t, "the download", route.Get(t, "/download/new%2Fdir%2Fa%20b.txt"), fixture.Reply{Status: http.StatusOK, Body: "hello"})
}

func binaryStreams(t *suite.T) {
	sandbox := fixture.Python.Get(t)
	content := make([]byte, 8<<20)
	_, _ = rand.Read(content)
	digest := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	want := digest(string(content))

	var downloaded, piped strings.Builder
	t.Must(sandbox.Upload(t.Ctx, "random.bin", strings.NewReader(string(content))), "upload")
	t.Must(sandbox.Download(t.Ctx, "random.bin", &downloaded), "download")
	suite.Equal(t, "the download's SHA-256", digest(downloaded.String()), want)
	_, err := sandbox.Exec(t.Ctx, sdk.Command{Args: []string{"cat"}, Stdin: strings.NewReader(string(content)), Stdout: &piped})
	t.Must(err, "run cat")
	suite.Equal(t, "the SHA-256 of cat's output", digest(piped.String()), want)
}
