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
	"testing"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

func TestFolderGoesInAndComesOut(t *testing.T) {
	_, sandbox := claimed(t)
	from, to := t.TempDir(), t.TempDir()+"/new"
	check(t, errors.Join(os.MkdirAll(from+"/sub/empty", 0o755), os.WriteFile(from+"/sub/run", []byte("#!/bin/sh\nln -s /etc out"), 0o755), os.Symlink("/", from+"/root")))
	var skipped []string
	opts := client.CopyOptions{Skipped: func(name string) { skipped = append(skipped, name) }}
	check(t, sandbox.UploadDir(t.Context(), from, "a/b", opts))
	must(sandbox.Exec(t.Context(), client.Command{Args: []string{"sub/run"}, Dir: "a/b"}))
	check(t, sandbox.DownloadDir(t.Context(), "a/b", to, opts))
	entries := must(sandbox.ReadDir(t.Context(), "a/b/sub"))
	if must(os.Stat(to + "/sub/empty")); !slices.Equal(skipped, []string{"root", "out"}) || len(entries) != 2 || !entries[0].IsDir || entries[1].Size != 24 {
		t.Errorf("skipped %q, and listed %+v", skipped, entries)
	}
	if err := sandbox.DownloadDir(t.Context(), "missing", to+"/x", opts); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
	if err := sandbox.UploadDir(t.Context(), from, "a/b/out", opts); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("writing through a link gave %v", err)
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
	resp := must(sandbox.HTTPClient(guestwire.Port).Do(req))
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
