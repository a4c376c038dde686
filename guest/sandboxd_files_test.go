package guest_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
)

// restStep is a request under /v1/files/, and the status and a part of the body that it should get.
type restStep struct {
	method, target, body string
	status               int
	want                 string
}

func runSteps(t *testing.T, g *guesttest.Guest, steps ...restStep) {
	t.Helper()
	for _, step := range steps {
		status, body := call(step.method, g.URL+"/v1/files/"+step.target, "", strings.NewReader(step.body))
		if status != step.status || !strings.Contains(body, step.want) {
			t.Errorf("%s %s: got %d %s, want %d %s", step.method, step.target, status, body, step.status, step.want)
		}
	}
}

func TestSandboxdReadsAndWrites(t *testing.T) {
	g := guesttest.Start(t)
	execute(t, g, "mkfifo pipe; ln -s .. up", 0)
	runSteps(t, g,
		restStep{"PUT", "a%2Fb%20c?mode=0751", "one", 204, ""},
		restStep{"PUT", "a/b%20c", "two", 204, ""},
		restStep{"PUT", "a/b%20c?append=true&mode=0600", "three", 204, ""},
		restStep{"GET", "a/b%20c", "", 200, "twothree"},
		restStep{"GET", g.Root + "/a/b%20c?stat=true", "", 200, `"name":"b c","size":8,"type":"file"`},
		restStep{"GET", "a", "", 200, `"mode":"0751"`},
		restStep{"GET", "?stat=true", "", 200, `"name":"/"`},
		restStep{"HEAD", "a", "", 200, ""},
		restStep{"HEAD", "absent", "", 404, ""},
		restStep{"GET", "a?type=file", "", 409, "CONFLICT"},
		restStep{"GET", "a?type=link", "", 400, "file or directory"},
		restStep{"GET", "pipe", "", 400, "INVALID_ARGUMENT"},
		restStep{"GET", "up/x", "", 403, "PERMISSION_DENIED"},
		restStep{"PUT", "..%2Fx", "", 403, "PERMISSION_DENIED"},
		restStep{"PUT", "a", "", 409, "CONFLICT"},
		restStep{"PUT", "a/b%20c/d", "", 409, "CONFLICT"},
		restStep{"PUT", "x?mode=777", "", 400, "0644"},
		restStep{"PUT", strings.Repeat("n", 300), "", 400, "too long"},
		restStep{"PUT", "d/e?type=directory", "", 404, "NOT_FOUND"},
		restStep{"PUT", "d/e?type=directory&parents=true&mode=0777", "", 204, ""},
		restStep{"PUT", "d/e?type=directory", "", 204, ""},
		restStep{"PUT", "a/b%20c?type=directory", "", 409, "CONFLICT"},
		restStep{"GET", "d/e?stat=true", "", 200, `"mode":"0777"`},
		restStep{"DELETE", "d", "", 409, "CONFLICT"},
		restStep{"DELETE", "d?recursive=true", "", 204, ""},
		restStep{"DELETE", "d?recursive=true", "", 404, "NOT_FOUND"},
		restStep{"DELETE", "up?recursive=true", "", 204, ""},
		restStep{"DELETE", "?recursive=true", "", 400, "not the folder itself"},
		restStep{"DELETE", "a/..?recursive=true", "", 400, "not the folder itself"},
		restStep{"GET", "a/b%20c", "", 200, "twothree"},
	)
}

func TestSandboxdListsToADepth(t *testing.T) {
	g := guesttest.Start(t)
	execute(t, g, "mkdir -p a/b/c; touch a/b/c/d z; ln -s a link", 0)
	for query, want := range map[string]string{
		"": "[{a} {link} {z}]", "?recursive=true&max_depth=2": "[{a} {a/b} {link} {z}]", "?recursive=true": "[{a} {a/b} {a/b/c} {a/b/c/d} {link} {z}]",
	} {
		var listing struct{ Entries []struct{ Name string } }
		_, body := get(g.URL + "/v1/files/" + query)
		if check(t, json.Unmarshal([]byte(body), &listing)); fmt.Sprint(listing.Entries) != want {
			t.Errorf("%q: got %v, want %s", query, listing.Entries, want)
		}
	}
}

func TestSandboxdCreatesOnlyOnce(t *testing.T) {
	g := guesttest.Start(t)
	statuses := make(chan int)
	for range 8 {
		go func() {
			req := must(http.NewRequest(http.MethodPut, g.URL+"/v1/files/lock", strings.NewReader("mine")))
			req.Header.Set("If-None-Match", "*")
			resp := must(http.DefaultClient.Do(req))
			_ = resp.Body.Close()
			statuses <- resp.StatusCode
		}()
	}
	counts := map[int]int{}
	for range 8 {
		counts[<-statuses]++
	}
	if counts[204] != 1 || counts[412] != 7 || len(must(os.ReadDir(g.Root))) != 1 {
		t.Errorf("got %v, and the folder has %v", counts, must(os.ReadDir(g.Root)))
	}
}

func TestSandboxdMovesAndCopies(t *testing.T) {
	g := guesttest.Start(t)
	execute(t, g, "mkdir -p tree/sub odd; printf x >tree/sub/f; chmod 750 tree/sub/f; ln -s /etc tree/link; printf y >other; mkfifo odd/pipe", 0)
	runSteps(t, g,
		restStep{"POST", "tree:copy?destination=new/copy", "", 204, ""},
		restStep{"POST", "tree:copy?destination=tree/sub/in", "", 400, "inside it"},
		restStep{"POST", "tree:move?destination=new/copy&overwrite=true", "", 409, "CONFLICT"},
		restStep{"POST", "tree:move?destination=../out", "", 403, "PERMISSION_DENIED"},
		restStep{"POST", "tree:move", "", 400, "destination"},
		restStep{"POST", "absent:move?destination=x", "", 404, "NOT_FOUND"},
		restStep{"POST", "other:move?destination=tree/sub/f", "", 409, "CONFLICT"},
		restStep{"POST", "other:move?destination=tree/sub/f&overwrite=true", "", 204, ""},
		restStep{"POST", "tree/link:move?destination=link", "", 204, ""},
		restStep{"POST", "odd:copy?destination=half", "", 400, "not a regular file"},
	)
	const want = "link\nnew\nodd\ntree\nyx/etc\n/etc\nnew/copy/sub/f\n"
	if got := execute(t, g, "ls -A; cat tree/sub/f new/copy/sub/f; readlink link; readlink new/copy/link; find new -perm 750", 0); got.Stdout != want {
		t.Errorf("got %+v", got)
	}
}

func archiveOf(headers ...tar.Header) string {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, header := range headers {
		_ = archive.WriteHeader(&header)
		_, _ = io.WriteString(archive, strings.Repeat("x", int(min(header.Size, 10))))
	}
	_ = archive.Close()
	return packed.String()
}

func TestSandboxdExtractsInsideTheTargetOnly(t *testing.T) {
	g := guesttest.Start(t)
	file := func(name string) tar.Header { return tar.Header{Name: name, Mode: 0o640, Size: 3} }
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: "out", Linkname: g.Root}
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	must(io.WriteString(zip, archiveOf(tar.Header{Typeflag: tar.TypeDir, Name: "./ro/", Mode: 0o555}, file("./ro/f"), link)))
	check(t, zip.Close())
	t.Cleanup(func() { _ = os.Chmod(g.Root+"/to/ro", 0o755) })
	runSteps(t, g,
		restStep{"PUT", "to?extract=tar", zipped.String(), 204, ""},
		restStep{"GET", "to/ro/f", "", 200, "xxx"},
		restStep{"GET", "to/ro?stat=true", "", 200, `"0555"`},
		restStep{"PUT", "to?extract=tar", archiveOf(file("../escaped")), 403, "PERMISSION_DENIED"},
		restStep{"PUT", "to?extract=tar", archiveOf(file("out/escaped")), 403, "PERMISSION_DENIED"},
		restStep{"PUT", "to?extract=tar", archiveOf(tar.Header{Typeflag: tar.TypeSymlink, Name: "out/escaped", Linkname: "x"}), 403, "PERMISSION_DENIED"},
		restStep{"PUT", "to?extract=tar", archiveOf(file("ro")), 409, "CONFLICT"},
		restStep{"PUT", "to?extract=tar", archiveOf(tar.Header{Typeflag: tar.TypeLink, Name: "hard", Linkname: "ro/f"}), 400, "only files"},
		restStep{"PUT", "to?extract=tar", archiveOf(tar.Header{Name: "huge", Size: 2 << 30}), 413, "RESOURCE_EXHAUSTED"},
		restStep{"PUT", "to?extract=tar", strings.Repeat("no archive", 100), 400, "cannot read the archive"},
	)
	if names := must(filepath.Glob(g.Root + "/*")); len(names) != 1 || must(os.Readlink(g.Root+"/to/out")) != g.Root {
		t.Errorf("the work folder has %v", names)
	}
	execute(t, g, "echo kept >to/defaults; ln -s defaults to/config", 0)
	runSteps(t, g,
		restStep{"PUT", "to?extract=tar", archiveOf(file("config"), file("out")), 204, ""},
		restStep{"GET", "to/defaults", "", 200, "kept"},
		restStep{"GET", "to/config", "", 200, "xxx"},
		restStep{"GET", "to/out", "", 200, "xxx"},
	)
}

func TestSandboxdShowsOnlyItsOwnVariables(t *testing.T) {
	t.Setenv("SANDBOX_COLOUR", "roan")
	t.Setenv("API_KEY", "secret")
	g := guesttest.Start(t)
	if _, body := get(g.URL + "/v1/metadata"); !strings.Contains(body, `"SANDBOX_COLOUR":"roan"`) || strings.Contains(body, "secret") {
		t.Errorf("got %s", body)
	}
	if status, body := get(g.URL + "/v1/health"); status != http.StatusOK || !strings.Contains(body, `"status":"ok"`) {
		t.Errorf("got %d %s", status, body)
	}
}
