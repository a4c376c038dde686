package guest_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
)

const octetStream = "application/octet-stream"

// transfer calls /files. The headers are names and values in turn.
func (c envdCaller) transfer(method, query, body string, headers ...string) (int, string) {
	request := must(http.NewRequest(method, c.URL+"/files?"+query, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (c envdCaller) write(query, content string, headers ...string) {
	c.t.Helper()
	if status, body := c.transfer("POST", query, content, append(headers, "Content-Type", octetStream)...); status != http.StatusOK {
		c.t.Fatalf("%s: %d %s", query, status, body)
	}
}

func (c envdCaller) onPath(method, path string) (*wire.Entry, error) {
	response, err := envdCall[wire.EntryResponse](c, "filesystem.Filesystem/"+method, fmt.Sprintf(`{"path": %q}`, path))
	return response.GetEntry(), err
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	_ = w.Close()
	return packed.String()
}

// form has a file for each name, whose content is that name.
func form(names ...string) (body, contentType string) {
	var text strings.Builder
	w := multipart.NewWriter(&text)
	for _, name := range names {
		must(io.WriteString(must(w.CreateFormFile("file", name)), name))
	}
	_ = w.Close()
	return text.String(), w.FormDataContentType()
}

func TestEnvdTransfersFiles(t *testing.T) {
	c := startEnvd(t)
	outside := filepath.Join(t.TempDir(), "é b")
	body, formType := form("new/a", outside)
	want := fmt.Sprintf(`[{"name":"a","type":"file","path":"%s/new/a"},{"name":"é b","type":"file","path":%q}]`+"\n", c.Root, outside)
	if _, got := c.transfer("POST", "", body, "Content-Type", formType); got != want || string(must(os.ReadFile(outside))) != outside {
		t.Errorf("a form gave %s", got)
	}
	c.write("path=kept", gzipped("old"), "Content-Encoding", "gzip")
	if _, got := c.transfer("GET", "path=kept", "", "Accept-Encoding", "gzip"); string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(got)))))) != "old" {
		t.Errorf("asking for gzip gave %q", got)
	}

	one, oneType := form("kept")
	packed := gzipped("new")
	for name, bad := range map[string]struct {
		query, body string
		headers     []string
	}{
		"no path":           {"", "new", nil},
		"a folder":          {"path=new", "new", nil},
		"a folder's name":   {"path=other/", "new", nil},
		"below a file":      {"path=kept/x", "new", nil},
		"an unknown user":   {"path=kept&username=no-such-user", "new", nil},
		"an unknown type":   {"path=kept", "new", []string{"Content-Type", "text/plain"}},
		"another encoding":  {"path=kept", "new", []string{"Content-Encoding", "br"}},
		"not gzip":          {"path=kept", "new", []string{"Content-Encoding", "gzip"}},
		"gzip cut short":    {"path=kept", packed[:len(packed)-4], []string{"Content-Encoding", "gzip"}},
		"gzip's sum wrong":  {"path=kept", packed[:len(packed)-8] + "12345678", []string{"Content-Encoding", "gzip"}},
		"a form cut short":  {"", one[:len(one)-66], []string{"Content-Type", oneType}},
		"too much metadata": {"path=kept", "new", []string{"X-Metadata-A", strings.Repeat("a", 4096)}},
	} {
		status, answer := c.transfer("POST", bad.query, bad.body, append([]string{"Content-Type", octetStream}, bad.headers...)...)
		if _, now := c.transfer("GET", "path=kept", "", "Accept-Encoding", "gzip, deflate"); status != 400 || !strings.Contains(answer, `"code":400`) || now != "old" {
			t.Errorf("%s: got %d %s, and the file has %q", name, status, answer, now)
		}
	}
	for query, want := range map[string]int{"path=missing": 404, "path=new": 400} {
		if status, answer := c.transfer("GET", query, ""); status != want {
			t.Errorf("%s: got %d %s", query, status, answer)
		}
	}
}

func TestEnvdKeepsMetadataWithAFile(t *testing.T) {
	c := startEnvd(t)
	long := strings.Repeat("x", 1000)
	status, answer := c.transfer("POST", "path=a", "1", "Content-Type", octetStream, "X-Metadata-Author", "ann", "X-Metadata-Long", long)
	if strings.Contains(answer, "not supported") {
		t.Skipf("not run: %d %s", status, answer)
	}
	moved := must(envdCall[wire.EntryResponse](c, "filesystem.Filesystem/Move", `{"source": "a", "destination": "to/b"}`)).GetEntry()
	if !maps.Equal(moved.GetMetadata(), map[string]string{"author": "ann", "long": long}) || !strings.Contains(answer, `"author":"ann"`) {
		t.Errorf("got %s, and after a move %v", answer, moved)
	}
	c.write("path=to/b", "2")
	if entry := must(c.onPath("Stat", "to/b")); len(entry.GetMetadata()) > 0 {
		t.Errorf("a new upload kept %v", entry.GetMetadata())
	}
}

func TestEnvdDescribesAndChangesFolders(t *testing.T) {
	c := startEnvd(t)
	if made := must(c.onPath("MakeDir", "./a/b/")); made.GetPath() != c.Root+"/a/b" || made.GetPermissions() != "drwxr-xr-x" {
		t.Errorf("made %v", made)
	}
	c.write("path=a/file", "four")
	execute(t, c.Guest, `ln -s a/b link; ln -s nothing a/dangling; ln -s loop a/loop; mkfifo a/pipe`, 0)
	var listed []string
	for _, e := range must(envdCall[wire.ListDirResponse](c, "filesystem.Filesystem/ListDir", `{"path": ".", "depth": 2}`)).GetEntries() {
		listed = append(listed, strings.ReplaceAll(fmt.Sprintf("%s %d %v", e.GetPath(), e.GetType(), e.GetIsSymlink()), c.Root, ""))
	}
	want := []string{"/a 2 false", "/a/b 2 false", "/a/dangling 3 true", "/a/file 1 false", "/a/loop 3 true", "/a/pipe 1 false", "/link 2 true"}
	if !slices.Equal(listed, want) {
		t.Errorf("listed %q", listed)
	}
	if e := must(c.onPath("Stat", "link/../file")); e.GetSize() != 4 || e.GetMode() != 0o644 || e.GetOwner() != must(user.Current()).Username {
		t.Errorf("dots after a link led to %v", e)
	}
	for _, bad := range []struct {
		method, path string
		code         connect.Code
	}{
		{"Stat", "missing", connect.CodeNotFound}, {"Stat", "a/file/below", connect.CodeNotFound},
		{"ListDir", "missing", connect.CodeNotFound}, {"ListDir", "a/file", connect.CodeInvalidArgument},
		{"MakeDir", "a", connect.CodeAlreadyExists}, {"MakeDir", "a/file", connect.CodeInvalidArgument},
		{"MakeDir", "a/dangling/below", connect.CodeInvalidArgument}, {"Remove", "", connect.CodeInvalidArgument},
	} {
		_, err := c.onPath(bad.method, bad.path)
		expectRefusal(t, err, bad.code, bad.path)
	}
	must(c.onPath("Remove", "link/"))
	must(c.onPath("Stat", "a/b"))
	must(c.onPath("Remove", "a"))
	must(c.onPath("Remove", "a"))
	if left := must(os.ReadDir(c.Root)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestEnvdActsForTheNamedUser(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	if os.Geteuid() != 0 || err != nil {
		t.Skip("not run: it needs root, and the user nobody")
	}
	c := startEnvd(t)
	c.write("path=old/replaced", "1")
	c.write("path=old/replaced&username=nobody", "2")
	c.write("path=old/new/file&username=nobody", "3")
	c.user = "nobody"
	must(c.onPath("MakeDir", "made/deep"))
	must(envdCall[wire.EntryResponse](c, "filesystem.Filesystem/Move", `{"source": "old/new/file", "destination": "moved/file"}`))
	for _, path := range []string{"old", "old/replaced", "old/new", "made", "made/deep", "moved", "moved/file"} {
		if owner := must(c.onPath("Stat", path)).GetOwner(); (owner == "nobody") == (path == "old") {
			t.Errorf("%s belongs to %s", path, owner)
		}
	}
	_, err = c.onPath("Stat", "~/missing")
	expectRefusal(t, err, connect.CodeNotFound, filepath.Join(nobody.HomeDir, "missing"))
	if got := c.run(`{"process": {"cmd": "id", "args": ["-un"], "cwd": "/"}}`); got.stdout != "nobody\n" {
		t.Errorf("got %+v", got)
	}
}

func TestEnvdWatchesAFolder(t *testing.T) {
	c := startEnvd(t)
	must(c.onPath("MakeDir", "top/inner"))
	const request = `{"path": "top", "recursive": true, "includeEntry": true}`
	stream := must(envdClient[wire.WatchDirResponse](c, "filesystem.Filesystem/WatchDir").CallServerStream(t.Context(), c.request(request)))
	if !stream.Receive() || stream.Msg().GetStart() == nil || !stream.Receive() || stream.Msg().GetKeepalive() == nil {
		t.Fatalf("a quiet watch gave %v, %v", stream.Msg(), stream.Err())
	}
	watcher := fmt.Sprintf(`{"watcherId": %q}`, must(envdCall[wire.Watcher](c, "filesystem.Filesystem/CreateWatcher", request)).GetWatcherId())
	poll := func() (*wire.WatcherEvents, error) {
		return envdCall[wire.WatcherEvents](c, "filesystem.Filesystem/GetWatcherEvents", watcher)
	}
	describe := func(e *wire.FileEvent) string {
		return fmt.Sprintf("%s %s %s", strings.TrimPrefix(e.GetType().String(), "EVENT_TYPE_"), e.GetName(), e.GetEntry().GetName())
	}
	for _, step := range []struct {
		act  func()
		want []string
	}{
		{func() { c.write("path=top/inner/a", "1") }, []string{"CREATE inner/a a", "WRITE inner/a a"}},
		{func() { c.write("path=top/inner/a", "2") }, []string{"WRITE inner/a a"}},
		{func() { execute(t, c.Guest, "mv top/inner/a top/b", 0) }, []string{"RENAME inner/a ", "CREATE b b"}},
		{func() { must(c.onPath("Remove", "top/b")) }, []string{"REMOVE b "}},
	} {
		step.act()
		var streamed, polled []string
		for len(streamed) < len(step.want) && stream.Receive() {
			if event := stream.Msg().GetFilesystem(); event != nil {
				streamed = append(streamed, describe(event))
			}
		}
		eventually(t, "the watcher has the events", func() bool {
			for _, event := range must(poll()).GetEvents() {
				polled = append(polled, describe(event))
			}
			return len(polled) >= len(step.want)
		})
		if !slices.Equal(streamed, step.want) || !slices.Equal(polled, step.want) {
			t.Fatalf("streamed %q and polled %q, want %q", streamed, polled, step.want)
		}
	}
	must(c.onPath("Remove", "top"))
	for stream.Receive() {
	}
	expectRefusal(t, stream.Err(), connect.CodeNotFound, "removed or moved")
	eventually(t, "the watcher fails", func() bool { _, err := poll(); return connect.CodeOf(err) == connect.CodeNotFound })
	must(envdCall[wire.Empty](c, "filesystem.Filesystem/RemoveWatcher", watcher))
	_, err := poll()
	expectRefusal(t, err, connect.CodeNotFound, "no watcher")
}

func TestEnvdWatchersHaveLimits(t *testing.T) {
	c := startEnvd(t)
	create := func(path string) (string, error) {
		watcher, err := envdCall[wire.Watcher](c, "filesystem.Filesystem/CreateWatcher", fmt.Sprintf(`{"path": %q}`, path))
		return fmt.Sprintf(`{"watcherId": %q}`, watcher.GetWatcherId()), err
	}
	must(c.onPath("MakeDir", "busy"))
	busy := must(create("busy"))
	for range 31 {
		must(create("."))
	}
	_, err := create(".")
	expectRefusal(t, err, connect.CodeResourceExhausted, "32 folders")
	must(envdCall[wire.Empty](c, "filesystem.Filesystem/RemoveWatcher", busy))
	must(create("."))
}
