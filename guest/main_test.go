package guest_test

import (
	"bytes"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
)

func TestMain(m *testing.M) {
	guesttest.RunIfGuest()
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func call(method, url, contentType string, body io.Reader) (int, string) {
	req := must(http.NewRequest(method, url, body))
	req.Header.Set("Content-Type", contentType)
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func get(url string) (int, string) { return call(http.MethodGet, url, "", nil) }

func upload(g *guesttest.Guest, name string, content io.Reader) (int, string) {
	var head bytes.Buffer
	form := multipart.NewWriter(&head)
	must(form.CreateFormFile("file", name))
	tail := strings.NewReader("\r\n--" + form.Boundary() + "--\r\n")
	return call(http.MethodPost, g.URL+"/upload", form.FormDataContentType(), io.MultiReader(&head, content, tail))
}

type result struct {
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	ExitCode  int    `json:"exit_code"`
	TimedOut  bool   `json:"timed_out"`
	Truncated bool   `json:"truncated"`
}

func executeBody(command string, timeoutSeconds float64) io.Reader {
	request := map[string]any{"command": command}
	if timeoutSeconds > 0 {
		request["timeout_seconds"] = timeoutSeconds
	}
	return bytes.NewReader(must(json.Marshal(request)))
}

func execute(t *testing.T, g *guesttest.Guest, command string, timeoutSeconds float64) (r result) {
	t.Helper()
	status, body := call(http.MethodPost, g.URL+"/execute", "application/json", executeBody(command, timeoutSeconds))
	if err := json.Unmarshal([]byte(body), &r); err != nil || status != http.StatusOK {
		t.Fatalf("%s: status %d, %v: %.200s", command, status, err, body)
	}
	return r
}

// awaitPID waits for a command to write a process id to a file in the work folder.
func awaitPID(t *testing.T, g *guesttest.Guest, file string) (pid int) {
	t.Helper()
	eventually(t, file+" is written", func() bool {
		text, _ := os.ReadFile(filepath.Join(g.Root, file))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

// awaitGone waits until pid is neither alive nor a zombie.
func awaitGone(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "process "+strconv.Itoa(pid)+" is gone", func() bool { return syscall.Kill(pid, 0) != nil })
}
