package guest_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/clients/saveclient"
	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
)

// aWhile is how long a test gives something that must not happen.
const aWhile = 150 * time.Millisecond

var authority = must(nodecert.NewAuthority(make([]byte, 32)))

func newPod(t *testing.T, uid string) guesttest.Pod {
	return guesttest.Pod{UID: uid, Node: "node-a", Authority: authority, Dir: t.TempDir()}
}

func post(t *testing.T, g *guesttest.Keeping, path string) {
	t.Helper()
	check(t, g.Save.Post(t.Context(), path))
}

func kept(t *testing.T, g *guesttest.Keeping, method, key string, archive []byte) ([]byte, error) {
	body, err := g.Save.Call(t.Context(), method, guestwire.KeptPath, url.Values{guestwire.KeyParam: {key}}, bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// savedCopy returns a new folder with what the guest saves under key.
func savedCopy(t *testing.T, g *guesttest.Keeping, key string) string {
	dir := t.TempDir()
	check(t, foldertar.Unpack(t.Context(), bytes.NewReader(must(kept(t, g, http.MethodGet, key, nil))), dir))
	return dir
}

// move saves from's folders and gives them to a guest that waits for them.
func move(t *testing.T, from, to *guesttest.Keeping, keys ...string) {
	post(t, from, guestwire.FreezePath)
	for _, key := range keys {
		must(kept(t, to, http.MethodPut, key, must(kept(t, from, http.MethodGet, key, nil))))
	}
	to.Deliver(t)
}

func wantRefusal(t *testing.T, what string, err error, status int) {
	t.Helper()
	if refusal, ok := errors.AsType[*saveclient.Refusal](err); !ok || refusal.Status != status || refusal.Message == "" {
		t.Errorf("%s: got %v, want %d", what, err, status)
	}
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

func stateOf(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, after, _ := strings.Cut(string(text), ") ")
	return after[:min(1, len(after))]
}

func getJSON[T any](t *testing.T, url string) (v T) {
	t.Helper()
	_, body := get(url)
	check(t, json.Unmarshal([]byte(body), &v))
	return v
}

func startJob(t *testing.T, g *guesttest.Guest, id string, args ...string) {
	t.Helper()
	start := bytes.NewReader(must(json.Marshal(guestwire.Start{Args: args})))
	if status, body := call(http.MethodPost, g.URL+guestwire.ProcessesPath+"?id="+id, "", start); status != http.StatusOK {
		t.Fatal(body)
	}
}

// crash ends the guest as the kernel would. The test must have no process of it running.
func crash(t *testing.T, g *guesttest.Keeping) {
	check(t, g.Cmd.Process.Kill())
	_ = g.Cmd.Wait()
}

func TestOnlyItsOwnNodeControlsAGuest(t *testing.T) {
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	as := func(issuer *nodecert.Authority, name string) saveclient.Guest {
		caller := g.Save
		caller.Certificate = guesttest.Certificate(t, issuer, name)
		return caller
	}
	controller, neighbour := as(authority, guestwire.ControllerName), as(authority, "node-b")
	must(controller.Activity(t.Context()))
	_, err := neighbour.Activity(t.Context())
	wantRefusal(t, "another node's question", err, http.StatusForbidden)
	for _, path := range []string{guestwire.FreezePath, guestwire.ThawPath, guestwire.StartPath, guestwire.StopPath, guestwire.KeptPath} {
		wantRefusal(t, "the controller's "+path, controller.Post(t.Context(), path), http.StatusForbidden)
		wantRefusal(t, "another node's "+path, neighbour.Post(t.Context(), path), http.StatusForbidden)
	}
	stranger := as(must(nodecert.NewAuthority(bytes.Repeat([]byte{1}, 32))), "node-a")
	nameless := g.Save
	nameless.Certificate.Certificate = nil
	for _, caller := range []saveclient.Guest{stranger, nameless} {
		if _, err := caller.Activity(t.Context()); err == nil {
			t.Error("a caller with no certificate from the authority was answered")
		}
	}
	wantRefusal(t, "an unknown call", g.Save.Post(t.Context(), "/execute"), http.StatusNotFound)
}

func TestAFreezeStopsTheGuestsProcessesAndNoOthers(t *testing.T) {
	bystander := exec.Command("sleep", "999")
	check(t, bystander.Start())
	defer func() { _ = bystander.Process.Kill(); _ = bystander.Wait() }()
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	execute(t, &g.Guest, `setsid sh -c 'echo $$ >daemon; while :; do echo >>log; sleep 0.01; done' & sleep 999 & echo $! >paused`, 0)
	daemon, paused := awaitPID(t, &g.Guest, "daemon"), awaitPID(t, &g.Guest, "paused")
	execute(t, &g.Guest, "kill -STOP $(cat paused)", 0)
	eventually(t, "the user's process has stopped", func() bool { return stateOf(paused) == "T" && exists(g.Root, "log") })
	size := func() int64 { return must(os.Stat(filepath.Join(g.Root, "log"))).Size() }

	post(t, g, guestwire.FreezePath)
	post(t, g, guestwire.FreezePath)
	frozen := size()
	time.Sleep(aWhile)
	if size() != frozen || stateOf(bystander.Process.Pid) == "T" {
		t.Errorf("the log went from %d to %d bytes, and the bystander's state is %s", frozen, size(), stateOf(bystander.Process.Pid))
	}
	post(t, g, guestwire.ThawPath)
	post(t, g, guestwire.ThawPath)
	eventually(t, "the log grows again", func() bool { return size() > frozen })
	if stateOf(paused) != "T" {
		t.Error("the thaw continued a process that the user had stopped")
	}

	post(t, g, guestwire.FreezePath)
	post(t, g, guestwire.StopPath)
	check(t, g.Cmd.Wait())
	eventually(t, "its processes are dead", func() bool { return strings.Trim(stateOf(daemon)+stateOf(paused), "Z") == "" })
	if state := stateOf(bystander.Process.Pid); state != "S" {
		t.Errorf("the bystander's state is %s", state)
	}
}

func TestAShellDoesNotSeeItsJobFreeze(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash")
	}
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	startJob(t, &g.Guest, "shell", "bash", "-c", `set -m; sh -c 'echo $$ >pid; exec sleep 999'; touch noticed`)
	awaitPID(t, &g.Guest, "pid")
	for range 10 {
		post(t, g, guestwire.FreezePath)
		post(t, g, guestwire.ThawPath)
	}
	if time.Sleep(aWhile); exists(g.Root, "noticed") {
		t.Error("the shell went on as if its job had been stopped")
	}
}

func TestEveryAcknowledgedWriteIsInTheArchive(t *testing.T) {
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	var mu sync.Mutex
	var acknowledged []string
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for i := range 100_000 {
				name := fmt.Sprint(writer, "-", i)
				request := must(http.NewRequest(http.MethodPut, g.URL+guestwire.FilePath+"?path="+name, strings.NewReader(name)))
				if writer%2 == 0 {
					request = must(http.NewRequest(http.MethodPost, g.URL+"/execute", executeBody("printf "+name+" >"+name, 0)))
				}
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					return
				}
				_, err = io.ReadAll(response.Body)
				if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
					return
				}
				mu.Lock()
				acknowledged = append(acknowledged, name)
				mu.Unlock()
			}
		})
	}
	sofar := func() []string { mu.Lock(); defer mu.Unlock(); return slices.Clone(acknowledged) }
	for round := range 6 {
		post(t, g, guestwire.ThawPath)
		before := len(sofar())
		eventually(t, "more is written", func() bool { return len(sofar()) > before+10 })
		post(t, g, guestwire.FreezePath)
		saved := savedCopy(t, g, guesttest.WorkKey)
		if time.Sleep(aWhile / 5); round == 5 {
			post(t, g, guestwire.StopPath)
			check(t, g.Cmd.Wait())
			writers.Wait()
		}
		for _, name := range sofar() {
			if content, err := os.ReadFile(filepath.Join(saved, name)); string(content) != name {
				t.Fatalf("round %d: %s was acknowledged, but the archive has %q, %v", round, name, content, err)
			}
		}
	}
}

func TestRequestsWaitOutAFreezeOrAreRefusedUnrun(t *testing.T) {
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	touch := func(name string) <-chan *http.Response {
		answered := make(chan *http.Response, 1)
		go func() {
			response := must(http.Post(g.URL+"/execute", "", executeBody("touch "+name, 0)))
			response.Body.Close()
			answered <- response
		}()
		if time.Sleep(aWhile); exists(g.Root, name) || len(answered) > 0 {
			t.Errorf("%s was run or answered in a freeze", name)
		}
		return answered
	}
	post(t, g, guestwire.FreezePath)
	first := touch("first")
	if status, _ := get(g.URL); status != http.StatusOK {
		t.Errorf("a probe got %d", status)
	}
	post(t, g, guestwire.ThawPath)
	if response := <-first; response.StatusCode != http.StatusOK || !exists(g.Root, "first") {
		t.Errorf("after the thaw: %s", response.Status)
	}
	post(t, g, guestwire.FreezePath)
	second := touch("second")
	post(t, g, guestwire.StopPath)
	response := <-second
	check(t, g.Cmd.Wait())
	if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get(guestwire.HeaderNotRun) == "" || exists(g.Root, "second") {
		t.Errorf("after the stop: %s, %v", response.Status, response.Header)
	}
}

func TestAShortCommandFinishesBeforeTheFreeze(t *testing.T) {
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	answered := make(chan error, 1)
	go func() {
		response, err := http.Post(g.URL+"/execute", "", executeBody("touch begun; sleep 0.2; touch done", 0))
		if err == nil {
			err = response.Body.Close()
		}
		answered <- err
	}()
	eventually(t, "the command has begun", func() bool { return exists(g.Root, "begun") })
	post(t, g, guestwire.FreezePath)
	saved := savedCopy(t, g, guesttest.WorkKey)
	post(t, g, guestwire.StopPath)
	if err := <-answered; err != nil || !exists(saved, "done") {
		t.Errorf("the caller got %v, and the archive has %v", err, must(os.ReadDir(saved)))
	}
}

func TestAHalfSentUploadNeitherHoldsUpAFreezeNorIsSaved(t *testing.T) {
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	content, sender := io.Pipe()
	answered := make(chan int, 1)
	go func() {
		status, _ := call(http.MethodPut, g.URL+guestwire.FilePath+"?path=slow", "", content)
		answered <- status
	}()
	must(io.WriteString(sender, "half"))
	eventually(t, "the upload has begun", func() bool { return len(must(os.ReadDir(g.Root))) > 0 })
	post(t, g, guestwire.FreezePath)
	check(t, sender.Close())
	time.Sleep(aWhile)
	if saved := must(os.ReadDir(savedCopy(t, g, guesttest.WorkKey))); len(saved) > 0 || len(answered) > 0 {
		t.Errorf("saved %v, with %d answers", saved, len(answered))
	}
	post(t, g, guestwire.ThawPath)
	if status := <-answered; status != http.StatusOK || !exists(g.Root, "slow") {
		t.Errorf("after the thaw: %d", status)
	}
}

func TestFilesAndHistoryMoveToAnotherPod(t *testing.T) {
	old := guesttest.StartKeeping(t, newPod(t, "one"))
	execute(t, &old.Guest, "echo kept >file; exit 3", 0)
	startJob(t, &old.Guest, "job", "sleep", "999")
	pod := newPod(t, "two")
	woken := guesttest.StartKeeping(t, pod, "--await-files", "--", "sh", "-c", `cp "$0/work/file" "$0/seen"; exec sleep 999`, pod.Dir)
	move(t, old, woken, guesttest.WorkKey, guesttest.StateKey)
	post(t, woken, guestwire.StartPath)

	eventually(t, "the main command has seen the files", func() bool { return exists(pod.Dir, "seen") })
	if out := execute(t, &woken.Guest, "cat file", 0).Stdout; out != "kept\n" {
		t.Errorf("got %q", out)
	}
	history := getJSON[[]guestwire.Record](t, woken.URL+guestwire.HistoryPath)
	if len(history) != 3 || history[0].Exit.Code != 3 || history[1].ID != "job" || !strings.Contains(history[1].Exit.Message, "without its memory") {
		t.Errorf("the history is %s", must(json.Marshal(history)))
	}
}

func TestCallsOutOfOrderAreRefused(t *testing.T) {
	old, woken := guesttest.StartKeeping(t, newPod(t, "one")), guesttest.StartKeeping(t, newPod(t, "two"), "--await-files")
	refused := func(g *guesttest.Keeping, method, key string, archive []byte, status int) {
		t.Helper()
		_, err := kept(t, g, method, key, archive)
		wantRefusal(t, method+" "+key, err, status)
	}
	refused(old, http.MethodGet, guesttest.WorkKey, nil, http.StatusConflict)
	post(t, old, guestwire.FreezePath)
	archive := must(kept(t, old, http.MethodGet, guesttest.WorkKey, nil))
	refused(old, http.MethodGet, "../work", nil, http.StatusNotFound)
	refused(old, http.MethodPut, guesttest.WorkKey, archive, http.StatusConflict)

	wantRefusal(t, "a freeze with no files", woken.Save.Post(t.Context(), guestwire.FreezePath), http.StatusConflict)
	refused(woken, http.MethodPut, "other", archive, http.StatusNotFound)
	refused(woken, http.MethodPut, guesttest.WorkKey, archive[:len(archive)-1], http.StatusInternalServerError)
	wantRefusal(t, "a start with half the files", woken.Save.Post(t.Context(), guestwire.StartPath), http.StatusConflict)
	must(kept(t, woken, http.MethodPut, guesttest.WorkKey, archive))
	woken.Deliver(t)
	refused(woken, http.MethodPut, guesttest.WorkKey, archive, http.StatusConflict)
}

func TestAnArchiveThatTheGuestCannotFinishEndsWithTheCause(t *testing.T) {
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	// The file is more than the connection can buffer, so the guest is still sending at the thaw.
	check(t, os.WriteFile(filepath.Join(g.Root, "big"), bytes.Repeat([]byte{1}, 64*mib), 0o644))
	post(t, g, guestwire.FreezePath)
	body := must(g.Save.Call(t.Context(), http.MethodGet, guestwire.KeptPath, url.Values{guestwire.KeyParam: {guesttest.WorkKey}}, nil))
	defer body.Close()
	post(t, g, guestwire.ThawPath)
	if err := foldertar.Check(body); err == nil || !strings.Contains(err.Error(), "thawed meanwhile") {
		t.Errorf("got %v", err)
	}
}

func TestNestedFoldersAreSavedOnce(t *testing.T) {
	start := func(uid string, args ...string) *guesttest.Keeping {
		pod := newPod(t, uid)
		return guesttest.StartKeeping(t, pod, append(args, "--keep", "inner="+pod.Dir+"/work/a/cache")...)
	}
	old, woken := start("one"), start("two", "--await-files")
	execute(t, &old.Guest, "mkdir -p a/cache; touch a/outer a/cache/inner", 0)
	move(t, old, woken, "inner", guesttest.WorkKey)
	if exists(savedCopy(t, old, guesttest.WorkKey), "a/cache/inner") {
		t.Error("the outer archive has the inner folder's file")
	}
	if !exists(woken.Root, "a/outer") || !exists(woken.Root, "a/cache/inner") {
		t.Error("a file is missing")
	}
}

func TestASubPathIsFilledInPlace(t *testing.T) {
	t.Setenv("PART", "cache")
	old, woken := guesttest.StartKeeping(t, newPod(t, "one")), guesttest.StartKeeping(t, newPod(t, "two"), "--await-files")
	execute(t, &old.Guest, "mkdir -p a/cache; touch a/cache/saved replaced", 0)
	for _, dir := range []string{"a/cache/stale", "replaced/part"} {
		check(t, os.MkdirAll(filepath.Join(woken.Root, dir), 0o755))
	}
	// Like a mount, this holds on to the folder and not to its name.
	mount := must(os.Open(filepath.Join(woken.Root, "a/cache")))
	defer mount.Close()
	post(t, old, guestwire.FreezePath)
	archive := bytes.NewReader(must(kept(t, old, http.MethodGet, guesttest.WorkKey, nil)))
	query := url.Values{guestwire.KeyParam: {guesttest.WorkKey}, guestwire.SubPathParam: {"a/$(PART)/", "replaced/part"}}
	check(t, must(woken.Save.Call(t.Context(), http.MethodPut, guestwire.KeptPath, query, archive)).Close())
	if names, err := mount.Readdirnames(0); !slices.Equal(names, []string{"saved"}) {
		t.Errorf("the mount shows %q, %v", names, err)
	}
	if must(os.Stat(filepath.Join(woken.Root, "replaced"))).IsDir() {
		t.Error("a folder stayed in the place of a saved file")
	}
}

func TestARestartedContainerCarriesOn(t *testing.T) {
	pod := newPod(t, "one")
	g := guesttest.StartKeeping(t, pod, "--await-files")
	g.Deliver(t)
	execute(t, &g.Guest, "exit 3", 0)
	post(t, g, guestwire.FreezePath)
	crash(t, g)

	g = guesttest.StartKeeping(t, pod, "--await-files", "--", "sh", "-c", `touch "$0/ran"; exec sleep 999`, pod.Dir)
	g.AwaitPort(t)
	if status, _ := get(g.URL); status != http.StatusOK {
		t.Errorf("a probe got %d", status)
	}
	if time.Sleep(aWhile); exists(pod.Dir, "ran") {
		t.Error("the restart ended the freeze")
	}
	savedCopy(t, g, guesttest.WorkKey)
	post(t, g, guestwire.ThawPath)
	eventually(t, "the main command has run", func() bool { return exists(pod.Dir, "ran") })
	if history := getJSON[[]guestwire.Record](t, g.URL+guestwire.HistoryPath); len(history) != 1 || history[0].Exit.Code != 3 {
		t.Errorf("the history is %+v", history)
	}
}

func TestTheStopCallStandsForTheKubeletsSignal(t *testing.T) {
	for _, c := range []struct {
		trap, grace string
		signal      syscall.Signal
		code        int
	}{
		{`"exit 9" TERM`, "1m", syscall.SIGTERM, 9},
		{`"exit 8" USR1`, "1m", syscall.SIGUSR1, 8},
		{`"" TERM`, "50ms", syscall.SIGTERM, 137},
	} {
		pod := newPod(t, "one")
		g := guesttest.StartKeeping(t, pod, "--stop-grace", c.grace, "--", "sh", "-c", "trap "+c.trap+`; touch "$0/ready"; while :; do sleep 0.02; done`, pod.Dir)
		eventually(t, "the trap is set", func() bool { return exists(pod.Dir, "ready") })
		check(t, g.Cmd.Process.Signal(c.signal))
		time.Sleep(aWhile)
		execute(t, &g.Guest, "true", 0)
		post(t, g, guestwire.StopPath)
		if _ = g.Cmd.Wait(); g.Cmd.ProcessState.ExitCode() != c.code {
			t.Errorf("trap %s: got %v, want %d", c.trap, g.Cmd.ProcessState, c.code)
		}
	}
}

func TestFilesCanBeSavedAfterTheCommandEndsInAPodThatIsGoing(t *testing.T) {
	pod := newPod(t, "one")
	g := guesttest.StartKeeping(t, pod, "--", "sh", "-c", `touch "$0/ready"; until [ -e "$0/end" ]; do sleep 0.02; done`, pod.Dir)
	eventually(t, "the command runs", func() bool { return exists(pod.Dir, "ready") })
	check(t, g.Cmd.Process.Signal(syscall.SIGTERM))
	time.Sleep(aWhile)
	execute(t, &g.Guest, "touch end", 0)
	time.Sleep(3 * aWhile)
	post(t, g, guestwire.FreezePath)
	post(t, g, guestwire.StopPath)
	check(t, g.Cmd.Wait())
}

func TestActivityTellsIdleFromWaitingFromBusy(t *testing.T) {
	g := guesttest.StartKeeping(t, newPod(t, "one"))
	if activity := must(g.Save.Activity(t.Context())); activity.Processes != 0 || activity.Busy {
		t.Errorf("with nothing running: %+v", activity)
	}
	startJob(t, &g.Guest, "waits", "sleep", "999")
	if activity := getJSON[guestwire.Activity](t, g.URL+guestwire.ActivityPath); activity.Processes != 1 || activity.Busy || activity.Commands[0] != "sleep" {
		t.Errorf("with a sleeper: %+v", activity)
	}
	startJob(t, &g.Guest, "spins", "sh", "-c", "while :; do :; done")
	eventually(t, "the guest is busy", func() bool { return must(g.Save.Processes(t.Context())).Busy })
}
