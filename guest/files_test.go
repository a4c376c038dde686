package guest_test

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

var largeFileMiB = flag.Int64("large-file-mib", 128, "size of the file that TestLargeFileStreams moves")

func TestPathsAreDecodedOnce(t *testing.T) {
	g := guesttest.Start(t)
	for _, name := range []string{"a/b c", "new/dir/x", "%41", "/rooted", "é?#"} {
		if status, body := upload(g, name, strings.NewReader(name)); status != http.StatusOK {
			t.Fatalf("upload %s: %d %s", name, status, body)
		}
		if got := string(must(os.ReadFile(filepath.Join(g.Root, name)))); got != name {
			t.Errorf("%s holds %q", name, got)
		}
		for _, path := range []string{url.PathEscape(name), (&url.URL{Path: name}).EscapedPath()} {
			if status, body := get(g.URL + "/download/" + path + "?x=1&x=2"); body != name {
				t.Errorf("download %s: %d %s", path, status, body)
			}
		}
	}
}

func TestListAndExists(t *testing.T) {
	g := guesttest.Start(t)
	execute(t, g, "mkdir dir; printf abc >file; ln -s dir link; ln -s nowhere stale", 0)
	for _, path := range []string{"%2E", "", "%2F"} {
		_, body := get(g.URL + "/list/" + path)
		var entries []struct {
			Name, Type string
			Size       int
			ModTime    float64 `json:"mod_time"`
		}
		check(t, json.Unmarshal([]byte(body), &entries))
		var got string
		for _, e := range entries {
			got += e.Name + ":" + e.Type + " "
		}
		if got != "dir:directory file:file link:directory stale:file " || entries[1].Size != 3 ||
			int64(entries[1].ModTime) != must(os.Stat(g.Root+"/file")).ModTime().Unix() {
			t.Errorf("list %q: %s", path, body)
		}
	}
	for path, want := range map[string]string{
		"/list/dir":        `[]`,
		"/exists/file":     `{"path":"file","exists":true}`,
		"/exists/no":       `{"path":"no","exists":false}`,
		"/exists/file%2Fx": `{"path":"file/x","exists":false}`,
	} {
		if _, body := get(g.URL + path); strings.TrimSpace(body) != want {
			t.Errorf("%s: got %s, want %s", path, body, want)
		}
	}
}

func TestWrongKindOfFileIsNotFound(t *testing.T) {
	g := guesttest.Start(t)
	execute(t, g, "mkdir dir; touch file; mkfifo pipe", 0)
	for _, path := range []string{"/download/no", "/download/dir", "/download/pipe", "/list/no", "/list/file", "/list/pipe"} {
		if status, body := get(g.URL + path); status != http.StatusNotFound || !strings.Contains(body, `"message"`) {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
	for _, name := range []string{"dir", "", "new/", "file/x"} {
		if status, body := upload(g, name, strings.NewReader("x")); status != http.StatusBadRequest {
			t.Errorf("upload to %q: %d %s", name, status, body)
		}
	}
}

func TestNothingLeavesTheWorkFolder(t *testing.T) {
	g := guesttest.Start(t)
	outside := filepath.Dir(g.Root)
	check(t, os.WriteFile(outside+"/x", []byte("kept"), 0o644))
	execute(t, g, "ln -s .. up; ln -s "+outside+" absolute; ln -s ../x last; mkdir a", 0)
	for _, name := range []string{"../x", "a/../../x", "up/x", "up/new/x", "absolute/x", "last"} {
		if status, body := upload(g, name, strings.NewReader("changed")); status != http.StatusForbidden {
			t.Errorf("upload %s: %d %s", name, status, body)
		}
		for _, route := range []string{"/download/", "/list/", "/exists/"} {
			if status, body := get(g.URL + route + url.PathEscape(name)); status != http.StatusForbidden {
				t.Errorf("%s%s: %d %s", route, name, status, body)
			}
		}
	}
	if string(must(os.ReadFile(outside+"/x"))) != "kept" || len(must(os.ReadDir(outside))) != 2 {
		t.Error("something outside the work folder changed")
	}
}

func TestUploadIsAtomic(t *testing.T) {
	g := guesttest.Start(t)
	execute(t, g, "printf old >tool; chmod 750 tool", 0)
	unfinished := "--b\r\nContent-Disposition: form-data; name=file; filename=tool\r\n\r\nhalf"
	if status, body := call(http.MethodPost, g.URL+"/upload", "multipart/form-data; boundary=b", strings.NewReader(unfinished)); status != http.StatusBadRequest {
		t.Errorf("unfinished upload: %d %s", status, body)
	}
	if _, body := get(g.URL + "/download/tool"); body != "old" || len(must(os.ReadDir(g.Root))) != 1 {
		t.Errorf("a failed upload left %q and %v", body, must(os.ReadDir(g.Root)))
	}
	upload(g, "tool", strings.NewReader("new"))
	if info := must(os.Stat(g.Root + "/tool")); info.Mode().Perm() != 0o750 {
		t.Errorf("the replaced file has mode %v", info.Mode())
	}
}

func TestLargeFileStreams(t *testing.T) {
	g := guesttest.Start(t)
	sent, received := sha256.New(), sha256.New()
	content := io.LimitReader(rand.NewChaCha8([32]byte{}), *largeFileMiB<<20)
	if status, body := upload(g, "large", io.TeeReader(content, sent)); status != http.StatusOK {
		t.Fatalf("%d %s", status, body)
	}
	resp := must(http.Get(g.URL + "/download/large"))
	defer resp.Body.Close()
	must(io.Copy(received, resp.Body))
	if string(sent.Sum(nil)) != string(received.Sum(nil)) {
		t.Error("the checksums differ")
	}

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.Cmd.Process.Pid))
	peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if peak == nil {
		t.Skipf("peak memory is unknown here: %v", err)
	}
	peakMiB := must(strconv.Atoi(string(peak[1]))) >> 10
	t.Logf("%d MiB passed through a guest that peaked at %d MiB", *largeFileMiB, peakMiB)
	if peakMiB > 64 {
		t.Error("memory grew with the file")
	}
}

func putFile(g *guesttest.Guest, path, content string) (int, string) {
	return call(http.MethodPut, g.URL+guestwire.FilePath+"?path="+url.QueryEscape(path), "", strings.NewReader(content))
}

func TestUpstreamsPathsMayStartWithTheWorkFolder(t *testing.T) {
	g := guesttest.Start(t)
	execute(t, g, "mkdir real; ln -s "+g.Root+"/real absolute", 0)
	for name, want := range map[string]string{
		g.Root + "/a.txt": "a.txt", "/b.txt": "b.txt", g.Root + "//deep/c": "deep/c", "absolute/d": "real/d",
		g.Root + "-other/e": g.Root + "-other/e", g.Root[1:] + "/f": g.Root + "/f",
	} {
		if status, body := upload(g, name, strings.NewReader(name)); status != http.StatusOK {
			t.Fatalf("upload %s: %d %s", name, status, body)
		}
		if got, err := os.ReadFile(filepath.Join(g.Root, want)); string(got) != name {
			t.Errorf("%s did not land at %s: %v", name, want, err)
		}
		if _, body := get(g.URL + "/download/" + url.PathEscape(name)); body != name {
			t.Errorf("download %s: %s", name, body)
		}
	}
}

func TestPaddocksPathsMeanWhatTheyDoToACommand(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	g := guesttest.Start(t)
	execute(t, g, "mkdir "+elsewhere+"/sub; ln -s "+elsewhere+"/sub out; ln -s "+elsewhere+"/target last", 0)
	for _, name := range []string{elsewhere + "/new/x", "../up", "out/x", "out/../beside", "last", "~/x", g.Root + "/x", "./y"} {
		if status, body := putFile(g, name, name); status != http.StatusOK {
			t.Fatalf("put %s: %d %s", name, status, body)
		}
		if got := execute(t, g, "cat "+name, 0); got.Stdout != name {
			t.Errorf("cat %s: %+v", name, got)
		}
		if _, body := get(g.URL + guestwire.FilePath + "?path=" + url.QueryEscape(name)); body != name {
			t.Errorf("get %s: %s", name, body)
		}
	}
	if _, err := os.Readlink(g.Root + "/last"); err != nil {
		t.Errorf("writing through a link replaced it: %v", err)
	}
	if _, body := get(g.URL + guestwire.ListPath + "?path=out/.."); !strings.Contains(body, `"beside"`) {
		t.Errorf("list: %s", body)
	}
	// The kernel says that this file is empty.
	if want, err := os.ReadFile("/proc/version"); err == nil {
		if _, body := get(g.URL + guestwire.FilePath + "?path=/proc/version"); body != string(want) {
			t.Errorf("/proc/version: %q", body)
		}
	}
}
