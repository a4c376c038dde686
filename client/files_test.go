package client_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock-sandbox/paddock/client"
)

func TestFilesRoundTrip(t *testing.T) {
	stand, sandbox := claimed(t)
	const name = "new/a b%41&?.bin"
	check(t, sandbox.Upload(t.Context(), name, noise(4<<20)))
	if err := sandbox.Upload(t.Context(), name, io.MultiReader(noise(1<<20), iotest.ErrReader(errors.New("broken disk")))); err == nil {
		t.Error("half an upload succeeded")
	}
	for _, path := range []string{name, stand.Guest.Root + "/" + name} {
		var got bytes.Buffer
		check(t, sandbox.Download(t.Context(), path, &got))
		if !bytes.Equal(got.Bytes(), must(io.ReadAll(noise(4<<20)))) {
			t.Errorf("%s: got %d other bytes", path, got.Len())
		}
	}
}

func TestFileErrorsCarryTheirCause(t *testing.T) {
	_, sandbox := claimed(t)
	if err := sandbox.Download(t.Context(), "absent", io.Discard); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v", err)
	}
	check(t, sandbox.Upload(t.Context(), "file", strings.NewReader("x")))
	if err := sandbox.Upload(t.Context(), "file/below", strings.NewReader("x")); err == nil || !strings.Contains(err.Error(), "file/below") {
		t.Errorf("got %v", err)
	}
}

func TestAPathMeansWhatItDoesToACommand(t *testing.T) {
	stand, sandbox := claimed(t)
	elsewhere := t.TempDir()
	for _, path := range []string{elsewhere + "/absolute", must(filepath.Rel(stand.Guest.Root, elsewhere)) + "/relative"} {
		var seen, downloaded strings.Builder
		check(t, sandbox.Upload(t.Context(), path, strings.NewReader(path)))
		must(sandbox.Exec(t.Context(), client.Command{Args: []string{"cat", path}, Stdout: &seen}))
		if check(t, sandbox.Download(t.Context(), path, &downloaded)); seen.String() != path || downloaded.String() != path {
			t.Errorf("%s: a command saw %q, and Download %q", path, &seen, &downloaded)
		}
	}
	local := t.TempDir()
	check(t, sandbox.DownloadDir(t.Context(), elsewhere, local, client.CopyOptions{}))
	check(t, sandbox.UploadDir(t.Context(), local, elsewhere+"/again", client.CopyOptions{}))
	if entries := must(sandbox.ReadDir(t.Context(), elsewhere+"/again")); len(entries) != 2 {
		t.Errorf("got %+v", entries)
	}
}
