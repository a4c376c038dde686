package guest_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	mib = 1 << 20
	// writer appends 256 KiB at a time to its output, slowly enough for a busy machine, and 64 MiB in all.
	writer = `i=0; while [ $i -lt 256 ]; do printf %0262144d 0; i=$((i+1)); sleep 0.01; done`
)

func lastExit(t *testing.T, g *guesttest.Guest, reason string) (record guestwire.Record) {
	t.Helper()
	eventually(t, "the history has "+reason, func() bool {
		history := getJSON[[]guestwire.Record](t, g.URL+guestwire.HistoryPath)
		record = history[len(history)-1]
		return record.Exit != nil && record.Exit.Reason == reason
	})
	return record
}

func TestRunningOutOfMemoryKillsOnlyTheLargestProcess(t *testing.T) {
	g := guesttest.Start(t, "--memory-limit", fmt.Sprint(64*mib))
	execute(t, g, "sleep 999 & echo $! >small", 0)
	small := awaitPID(t, g, "small")
	const grow = "dd if=/dev/zero of=fifo bs=96M count=1"
	execute(t, g, "mkfifo fifo; sleep 999 <>fifo &", 0)

	got := execute(t, g, grow, 30)
	if got.ExitCode != 137 || !strings.Contains(got.Stderr, "out of memory (limit 64 MiB)") || !strings.Contains(got.Stderr, `"dd"`) {
		t.Errorf("/execute gave %+v", got)
	}
	startJob(t, g, "job", strings.Fields(grow)...)
	if record := lastExit(t, g, guestwire.ReasonOutOfMemory); record.ID != "job" || record.Exit.Code != 137 {
		t.Errorf("the job ended as %+v", record)
	}
	if got := execute(t, g, grow+"; echo after", 30); got.ExitCode != 0 || got.Stdout != "after\n" || !strings.Contains(got.Stderr, "out of memory") {
		t.Errorf("a script that went on gave %+v", got)
	}
	execute(t, g, "(until [ -e go ]; do sleep 0.01; done; exec "+grow+") &", 0)
	check(t, os.WriteFile(filepath.Join(g.Root, "go"), nil, 0o644))
	if record := lastExit(t, g, guestwire.ReasonOutOfMemory); record.Args[0] != "dd" {
		t.Errorf("a process that had outlived its command is in the history as %+v", record)
	}
	if got := execute(t, g, "kill -9 $$", 0); got.Stderr != "" || syscall.Kill(small, 0) != nil {
		t.Errorf("another kill gave %+v, and the small process's state is %q", got, stateOf(small))
	}
}

// startLimited returns a guest whose flag limits its work folder to 32 MiB.
func startLimited(t *testing.T, flag string) *guesttest.Guest {
	pod := newPod(t, "one")
	value := fmt.Sprint(32 * mib)
	if flag == "--folder-limit" {
		value = filepath.Join(pod.Dir, guesttest.WorkKey) + "=" + value
		return &guesttest.StartKeeping(t, pod, flag, value).Guest
	}
	return &guesttest.StartKeeping(t, pod, flag, value, "--folder-limit", filepath.Join(pod.Dir, guesttest.WorkKey)+"=0").Guest
}

func wantWithinLimit(t *testing.T, g *guesttest.Guest) {
	t.Helper()
	var total int64
	check(t, filepath.Walk(g.Root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	if total > 32*mib || total < 20*mib {
		t.Errorf("the folder holds %d MiB", total/mib)
	}
}

func TestAWriterIsStoppedBeforeTheDiskLimit(t *testing.T) {
	for flag, setting := range map[string]string{"--disk-limit": "ephemeral-storage", "--folder-limit": "sizeLimit"} {
		g := startLimited(t, flag)
		execute(t, g, "echo precious >mine; sleep 999 >>log & echo $! >bystander", 0)
		got := execute(t, g, "exec >big; "+writer, 0)
		if got.ExitCode != 137 || !strings.Contains(got.Stderr, "out of disk") || !strings.Contains(got.Stderr, setting) {
			t.Errorf("%s: got %+v", flag, got)
		}
		lastExit(t, g, guestwire.ReasonOutOfDisk)
		wantWithinLimit(t, g)
		if _, body := get(g.URL + "/download/mine"); body != "precious\n" || syscall.Kill(awaitPID(t, g, "bystander"), 0) != nil {
			t.Errorf("%s: fetched %q, or the bystander is dead", flag, body)
		}
		if got := execute(t, g, "sleep 0.1; rm big && head -c 16777216 /dev/zero >again && sleep 0.1", 0); got != (result{}) {
			t.Errorf("%s: tidying up gave %+v", flag, got)
		}
	}
}

func TestLoopsThatFillTheDiskAreStopped(t *testing.T) {
	for name, loop := range map[string]string{
		"small files":           `for i in $(seq 1000); do printf %065536d 0 >f$i; sleep 0.01; done`,
		"a writer that retries": `for i in $(seq 5); do sh -c '` + writer + `' >f$i; done`,
	} {
		t.Run(name, func(t *testing.T) {
			g := startLimited(t, "--disk-limit")
			if got := execute(t, g, loop, 0); got.ExitCode != 137 || !strings.Contains(got.Stderr, "out of disk") {
				t.Errorf("got %+v", got)
			}
			wantWithinLimit(t, g)
		})
	}
}

func TestSpaceReservedPastTheLimitIsReleased(t *testing.T) {
	if _, err := exec.LookPath("fallocate"); err != nil {
		t.Skip("needs fallocate")
	}
	for script, size := range map[string]int64{
		"fallocate -l 128M big":                                     128 * mib,
		"fallocate --keep-size -l 128M big":                         4,
		"(sleep 0.1; exec fallocate -l 128M big) >/dev/null 2>&1 &": 128 * mib,
	} {
		g := startLimited(t, "--disk-limit")
		got := execute(t, g, "printf mine >big; "+script, 0)
		if !strings.HasSuffix(script, "&") && !strings.Contains(got.Stderr, "out of disk") {
			t.Errorf("%s: got %+v", script, got)
		}
		path := filepath.Join(g.Root, "big")
		eventually(t, script+" is undone", func() bool {
			info := must(os.Stat(path))
			return info.Size() == size && info.Sys().(*syscall.Stat_t).Blocks*512 < mib
		})
		if content := bytes.TrimRight(must(os.ReadFile(path)), "\x00"); string(content) != "mine" {
			t.Errorf("%s: the file holds %.20q", script, content)
		}
	}
}

// The disk's free space does not fall if another pod deletes as much as this one writes. A move has the same effect.
func TestGrowthThatTheFreeSpaceHidesIsFoundAfterTheCommand(t *testing.T) {
	if _, err := exec.LookPath("fallocate"); err != nil {
		t.Skip("needs fallocate")
	}
	// The second move comes after the walk that follows its command.
	for _, script := range []string{"mv %s big", "(sleep 3; exec mv %s big) >/dev/null 2>&1 &"} {
		outside := filepath.Join(t.TempDir(), "big")
		check(t, exec.Command("fallocate", "-l", "128M", outside).Run())
		g := startLimited(t, "--disk-limit")
		execute(t, g, fmt.Sprintf(script, outside), 0)
		eventually(t, script+" is undone", func() bool {
			info, err := os.Stat(filepath.Join(g.Root, "big"))
			return err == nil && info.Sys().(*syscall.Stat_t).Blocks*512 < mib
		})
	}
}

func TestHolesLinksAndChurnAreNotUse(t *testing.T) {
	g := startLimited(t, "--disk-limit")
	script := `truncate -s 10G sparse; head -c 8388608 /dev/zero >a; for i in 1 2 3 4 5 6; do ln a link$i; cp a temp; sleep 0.1; rm temp; done`
	if got := execute(t, g, script, 0); got != (result{}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnUploadThatCannotFitIsRefused(t *testing.T) {
	g := startLimited(t, "--disk-limit")
	big := bytes.Repeat([]byte("x"), 26*mib)
	var archive bytes.Buffer
	packer := tar.NewWriter(&archive)
	check(t, packer.WriteHeader(&tar.Header{Name: "big", Size: int64(len(big)), Mode: 0o644}))
	must(packer.Write(big))
	check(t, packer.Close())
	put := func(path string, body io.Reader) (int, string) {
		request := must(http.NewRequest(http.MethodPut, g.URL+path, body))
		request.Header.Set("Expect", "100-continue")
		response := must(http.DefaultClient.Do(request))
		defer response.Body.Close()
		return response.StatusCode, string(must(io.ReadAll(response.Body)))
	}
	for name, send := range map[string]func() (int, string){
		"of known size":   func() (int, string) { return put(guestwire.FilePath+"?path=big", bytes.NewReader(big)) },
		"of unknown size": func() (int, string) { return put(guestwire.FilePath+"?path=big", io.MultiReader(bytes.NewReader(big))) },
		"as a form":       func() (int, string) { return upload(g, "big", bytes.NewReader(big)) },
		"in a folder":     func() (int, string) { return put(guestwire.FolderPath+"?path=.", io.MultiReader(&archive)) },
	} {
		if status, body := send(); status != http.StatusInsufficientStorage || !strings.Contains(body, "out of disk") {
			t.Errorf("%s: got %d %s", name, status, body)
		}
		if left := must(os.ReadDir(g.Root)); len(left) > 0 {
			t.Errorf("%s: left %v", name, left)
		}
	}
	if status, body := upload(g, "fits", bytes.NewReader(big[:20*mib])); status != http.StatusOK {
		t.Errorf("an upload that fits got %d %s", status, body)
	}
}
