package sleep

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// expect takes "" to mean no error.
func expect(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func fill(dir, name string, bytes int) error {
	return os.WriteFile(filepath.Join(dir, name), make([]byte, bytes), 0o600)
}

func TestASaveMustStayWithinItsLimits(t *testing.T) {
	for name, c := range map[string]struct {
		limits  Limits
		failure error
		want    string
		begins  bool
	}{
		"at the limit":     {Limits{MaxBytes: 200}, nil, "", true},
		"over it together": {Limits{MaxBytes: 199}, nil, "maxSize", true},
		"a failed write":   {Limits{MaxBytes: 200}, errors.New("runsc failed"), "runsc failed", true},
		"no room":          {Limits{MaxBytes: 200, MinFreePercent: 101}, nil, "minFreePercent", false},
	} {
		dir := t.TempDir()
		began := false
		expect(t, name, c.limits.enforce(dir, func() error {
			began = true
			return errors.Join(fill(dir, "memory", 100), fill(dir, "files", 100), c.failure)
		}), c.want)
		if began != c.begins {
			t.Errorf("%s: the save began: %v", name, began)
		}
	}
}

func TestWhatASaveWritesPastTheLimitIsThrownAway(t *testing.T) {
	dir, finish, result := t.TempDir(), make(chan error, 1), make(chan error, 1)
	written := make(chan error)
	defer close(finish)
	go func() {
		result <- Limits{MaxBytes: 100}.enforce(dir, func() error {
			written <- fill(dir, "memory", 101)
			return <-finish
		})
	}()
	expect(t, "the write", <-written, "")
	testenv.Eventually(t, func() error {
		if size := sizeOf(dir); size > 0 {
			return fmt.Errorf("%d bytes are left", size)
		}
		return nil
	})
	finish <- nil
	expect(t, "the emptied save", <-result, "maxSize")
}

func TestADownloadMustFitOnTheDisk(t *testing.T) {
	expect(t, "a byte", Limits{}.checkRoom(t.TempDir(), 1), "")
	expect(t, "an exbibyte", Limits{}.checkRoom(t.TempDir(), 1<<60), "minFreePercent")
}

func TestANamespaceUsesUpOnlyItsOwnShare(t *testing.T) {
	var used usage
	var folders []string
	for _, namespace := range []string{"half", "full", "full"} {
		dir := t.TempDir()
		expect(t, "a file", fill(dir, "memory", 1<<20), "")
		_, _, err := snapshotdir.Seal(dir, snapshotdir.Manifest{Identity: snapshotdir.Identity{Namespace: namespace}})
		expect(t, "the seal", err, "")
		used.measure(dir)
		used.measure(dir)
		folders = append(folders, dir)
	}
	limits := Limits{NamespaceBytes: 2 << 20}
	expect(t, "full", limits.checkShare(used.ofNamespace("full")), "maxPerNamespace")
	expect(t, "half", limits.checkShare(used.ofNamespace("half")), "")
	expect(t, "an eviction", limits.lastResort().checkShare(used.ofNamespace("full")), "")
	expect(t, "a removal", os.RemoveAll(folders[2]), "")
	used.measure(folders[2])
	expect(t, "after a removal", limits.checkShare(used.ofNamespace("full")), "")
}
