package client_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestFolderGoesInAndComesOut(t *testing.T) {
	_, sandbox := claimed(t)
	from, to, elsewhere := t.TempDir(), t.TempDir()+"/new", t.TempDir()
	check(t, errors.Join(os.MkdirAll(from+"/sub/empty", 0o755), os.WriteFile(from+"/sub/run", []byte("#!/bin/sh\nln -s \"$1\" out"), 0o755), os.Symlink("/", from+"/root")))
	var skipped []string
	opts := client.CopyOptions{Skipped: func(name string) { skipped = append(skipped, name) }}
	check(t, sandbox.UploadDir(t.Context(), from, "a/b", opts))
	must(sandbox.Exec(t.Context(), client.Command{Args: []string{"sub/run", elsewhere}, Dir: "a/b"}))
	check(t, sandbox.DownloadDir(t.Context(), "a/b", to, opts))
	entries := must(sandbox.ReadDir(t.Context(), "a/b/sub"))
	if must(os.Stat(to + "/sub/empty")); !slices.Equal(skipped, []string{"root", "out"}) || len(entries) != 2 || !entries[0].IsDir || entries[1].Size != 24 {
		t.Errorf("skipped %q, and listed %+v", skipped, entries)
	}
	if err := sandbox.DownloadDir(t.Context(), "missing", to+"/x", opts); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
	// The target may be anywhere, but no entry of the folder is written through a link.
	check(t, os.MkdirAll(from+"/sub/out/inside", 0o755))
	if err := sandbox.UploadDir(t.Context(), from+"/sub", "a/b", opts); !errors.Is(err, fs.ErrPermission) || len(must(os.ReadDir(elsewhere))) != 0 {
		t.Errorf("writing through a link gave %v", err)
	}
}

func TestOnlyANewTargetTakesTheFoldersMode(t *testing.T) {
	stand, sandbox := claimed(t)
	from, local := t.TempDir(), t.TempDir()
	check(t, errors.Join(os.Chmod(from, 0o550), os.Mkdir(stand.Guest.Root+"/old", 0o700), os.Mkdir(local+"/old", 0o700)))
	for target, want := range map[string]fs.FileMode{"new": 0o550, "old": 0o700} {
		check(t, sandbox.UploadDir(t.Context(), from, target, client.CopyOptions{}))
		check(t, sandbox.UploadDir(t.Context(), from, "source", client.CopyOptions{}))
		check(t, sandbox.DownloadDir(t.Context(), "source", local+"/"+target, client.CopyOptions{}))
		for _, side := range []string{stand.Guest.Root, local} {
			if got := must(os.Stat(side + "/" + target)).Mode().Perm(); got != want {
				t.Errorf("%s/%s has mode %v", side, target, got)
			}
		}
	}
}

func TestCredentialsThatAnOldGuestKeptAreMasked(t *testing.T) {
	old := behind(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"args":["git","clone","https://ann:hunter2@git.test/a"],"exit":{"message":"killed TOKEN=hunter2"}}]`)
	})
	for _, list := range [][]client.ProcessInfo{must(old.Commands(t.Context())), must(old.Processes(t.Context()))} {
		if list[0].Args[2] != "https://***@git.test/a" || list[0].Result.Message != "killed TOKEN=***" {
			t.Errorf("got %q and %+v", list[0].Args, list[0].Result)
		}
	}
}

func TestArchiveWithDotsWritesNothingOutsideOnEitherSide(t *testing.T) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	check(t, errors.Join(writer.WriteHeader(&tar.Header{Name: "../escaped", Mode: 0o644}), writer.Close()))

	hostile, local := behind(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) }), t.TempDir()
	if err := hostile.DownloadDir(t.Context(), ".", local+"/target", client.CopyOptions{}); err == nil || len(must(os.ReadDir(local))) != 1 {
		t.Errorf("the client gave %v, and wrote %v", err, must(os.ReadDir(local)))
	}
	stand, sandbox := claimed(t)
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPut, "http://sandbox"+guestwire.FolderPath+"?path=target", &archive))
	resp := must(sandbox.HTTPClient(routerwire.DefaultPort).Do(req))
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusForbidden || len(must(os.ReadDir(stand.Guest.Root))) != 1 {
		t.Errorf("the guest answered %s, and wrote %v", resp.Status, must(os.ReadDir(stand.Guest.Root)))
	}
}

func TestAnOldGuestIsNotAMissingFile(t *testing.T) {
	old := behind(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message":"the guest has no call GET \"/paddock/v1/list\""}`, http.StatusNotFound)
	})
	if _, err := old.ReadDir(t.Context(), "."); !errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestEndlessListIsRefused(t *testing.T) {
	hostile := behind(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "["+strings.Repeat("{},", 200_000)+"{}]")
	})
	_, listErr := hostile.ReadDir(t.Context(), ".")
	if _, err := hostile.Commands(t.Context()); err == nil || listErr == nil {
		t.Errorf("got %v and %v", err, listErr)
	}
}

func TestADownloadObeysTheUmask(t *testing.T) {
	_, sandbox := claimed(t)
	must(sandbox.Exec(t.Context(), client.Command{Args: shell("mkdir -p open/sub; touch open/sub/run; chmod -R 777 open")}))
	defer syscall.Umask(syscall.Umask(0o027))
	to := t.TempDir() + "/open"
	check(t, sandbox.DownloadDir(t.Context(), "open", to, client.CopyOptions{}))
	for _, name := range []string{"", "/sub", "/sub/run"} {
		if mode := must(os.Stat(to + name)).Mode().Perm(); mode != 0o750 {
			t.Errorf("open%s has the mode %o", name, mode)
		}
	}
}
