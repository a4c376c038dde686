package client_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/iotest"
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
	stand, sandbox := claimed(t)
	if err := sandbox.Download(t.Context(), "absent", io.Discard); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v", err)
	}
	for _, path := range []string{"../x", stand.Guest.Root + "-sibling"} {
		if err := sandbox.Upload(t.Context(), path, strings.NewReader("x")); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
