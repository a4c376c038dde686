package files

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/guest/internal/diskguard"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
)

func TestAMoveBetweenTwoMountsOfOneVolumeLosesNothing(t *testing.T) {
	// The thread is never unlocked, so it ends with the test and takes its mounts with it.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Skipf("mounting needs root: %v", err)
	}
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	s, err := New(t.TempDir(), &gate.Gate{}, diskguard.Start(diskguard.Options{}), 0)
	must(err, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	must(os.MkdirAll(s.Path("one/folder/sub"), 0o755), os.Mkdir(s.Path("two"), 0o755))
	must(unix.Mount(s.Path("one"), s.Path("two"), "", unix.MS_BIND, ""))
	defer func() { must(unix.Unmount(s.Path("two"), 0)) }()
	expect := func(path string) {
		t.Helper()
		if text, err := os.ReadFile(s.Path(path)); string(text) != "work" {
			t.Fatalf("%s holds %q: %v", path, text, err)
		}
	}

	must(os.WriteFile(s.Path("one/folder/file"), []byte("work"), 0o644))
	must(s.Move(s.Path("one/folder/file"), s.Path("two/folder/file"), true))
	expect("two/folder/file")

	if err := s.Move(s.Path("one/folder"), s.Path("two/folder/sub/inner"), false); !errors.Is(err, ErrIntoItself) {
		t.Errorf("a move into a subfolder gave %v", err)
	}
	expect("one/folder/file")

	must(s.Move(s.Path("one/folder"), s.Path("two/moved"), false))
	expect("two/moved/file")
	if _, err := os.Stat(s.Path("one/folder")); err == nil {
		t.Error("the source of a move is still there")
	}

	if s.Move(s.Path("one/moved"), s.Path("two/moved/inner"), false) == nil {
		t.Error("a folder was moved into itself")
	}
	expect("two/moved/inner/file")
}
