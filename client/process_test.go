package client_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func TestProcessOutlivesItsConnectionsAndTakesSignals(t *testing.T) {
	stand, sandbox := claimed(t)
	process := must(sandbox.Start(t.Context(), client.Command{Args: shell(`trap 'printf "\377two" >&2; exit 7' TERM; echo one; sleep 600 & wait`)}))
	// Leaving must not end it.
	ctx, leave := context.WithCancel(t.Context())
	if _, err := process.Wait(ctx, writerFunc(func(p []byte) (int, error) { leave(); return len(p), nil }), nil); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if infos := must(sandbox.Processes(t.Context())); len(infos) != 1 || infos[0].ID != process.ID() || infos[0].Result != nil {
		t.Fatalf("got %+v", infos)
	}

	again := claimedVia(t, stand, client.Options{RouterURL: stand.Router.URL}).Process(process.ID())
	var stdout, stderr strings.Builder
	result, err := again.Wait(t.Context(), writerFunc(func(p []byte) (int, error) {
		return must(stdout.Write(p)), process.Signal(t.Context(), client.SIGTERM)
	}), &stderr)
	if err != nil || result.ExitCode != 7 || stdout.String() != "one\n" || stderr.String() != "\xfftwo" {
		t.Errorf("got %+v, %v, %q and %q", result, err, &stdout, &stderr)
	}
	check(t, process.Kill(t.Context()))
	if _, err := sandbox.Process("other").Wait(t.Context(), nil, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an unknown ID gave %v", err)
	}
}

func TestWaitResumesWhereItsConnectionBroke(t *testing.T) {
	stand, _ := start(t)
	cut := make(chan context.CancelFunc, 2)
	toGuest := httputil.NewSingleHostReverseProxy(must(url.Parse(stand.Guest.URL)))
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if r.URL.Path == guestwire.OutputPath {
			cut <- cancel
		}
		toGuest.ServeHTTP(w, r.WithContext(ctx))
	}))
	defer router.Close()
	sandbox := claimedVia(t, stand, client.Options{RouterURL: router.URL})
	process := must(sandbox.Start(t.Context(), client.Command{Args: shell(`echo one; until [ -e go ]; do sleep 0.05; done; echo two`)}))
	var output strings.Builder
	_, err := process.Wait(t.Context(), writerFunc(func(p []byte) (int, error) {
		if output.Len() == 0 {
			(<-cut)()
			go func() {
				<-cut
				_ = os.WriteFile(stand.Guest.Root+"/go", nil, 0o600)
			}()
		}
		return output.Write(p)
	}), nil)
	if err != nil || output.String() != "one\ntwo\n" {
		t.Errorf("got %q and %v", &output, err)
	}
}

func TestStartRunsOnceWhenItsAnswerIsLost(t *testing.T) {
	var posts atomic.Int32
	stand, _ := start(t)
	toGuest := httputil.NewSingleHostReverseProxy(must(url.Parse(stand.Guest.URL)))
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
			toGuest.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		toGuest.ServeHTTP(w, r)
	}))
	defer router.Close()
	sandbox := claimedVia(t, stand, client.Options{RouterURL: router.URL})
	must(must(sandbox.Start(t.Context(), client.Command{Args: shell("echo ran >>log")})).Wait(t.Context(), nil, nil))
	if log, commands := must(os.ReadFile(stand.Guest.Root+"/log")), must(sandbox.Commands(t.Context())); string(log) != "ran\n" || len(commands) != 1 || posts.Load() != 1 {
		t.Errorf("got %q and %+v, after %d posts", log, commands, posts.Load())
	}
}

func TestProcessLimitsAndFailures(t *testing.T) {
	stand, _ := start(t)
	sandbox := claimedVia(t, stand, client.Options{RouterURL: stand.Router.URL})
	_, err := sandbox.Start(t.Context(), client.Command{Args: []string{"nothing"}})
	if failure, ok := errors.AsType[*client.StartError](err); !ok || failure.ExitCode != 127 {
		t.Errorf("a missing program gave %v", err)
	}
	chatty := must(sandbox.Start(t.Context(), client.Command{Args: shell("head -c 3000000 /dev/zero")}))
	_, _ = chatty.Wait(t.Context(), nil, nil)
	var kept strings.Builder
	_, err = chatty.Wait(t.Context(), &kept, io.Discard)
	if lost, ok := errors.AsType[*client.OutputLostError](err); !ok || int(lost.Bytes)+kept.Len() != 3000000 || kept.Len() < 1<<20 {
		t.Errorf("kept %d bytes, with %v", kept.Len(), err)
	}
	for range 64 {
		must(sandbox.Start(t.Context(), client.Command{Args: []string{"sleep", "600"}}))
	}
	if _, err := sandbox.Start(t.Context(), client.Command{Args: []string{"true"}}); err == nil || !strings.Contains(err.Error(), "64 background processes") {
		t.Errorf("the 65th gave %v", err)
	}
}

func TestTerminalResizesAndInterrupts(t *testing.T) {
	_, sandbox := claimed(t)
	sizes := make(chan client.TerminalSize, 1)
	keys, press := io.Pipe()
	defer press.Close()
	var screen strings.Builder
	result, err := sandbox.Exec(t.Context(), client.Command{
		Args:  shell(`trap 'exit 9' INT; stty size; while [ "$(stty size)" = "24 80" ]; do sleep 0.05; done; stty size >&2; while :; do sleep 0.05; done`),
		Stdin: keys, Terminal: &client.Terminal{Resize: sizes},
		Stdout: writerFunc(func(p []byte) (int, error) {
			switch screen.Write(p); screen.String() {
			case "24 80\r\n":
				sizes <- client.TerminalSize{Rows: 5, Columns: 50}
			case "24 80\r\n5 50\r\n":
				go press.Write([]byte{3}) //nolint:errcheck // The exit code shows whether it arrived.
			}
			return len(p), nil
		}),
	})
	if err != nil || result.ExitCode != 9 {
		t.Errorf("got %+v and %v, with %q", result, err, &screen)
	}
}
