package tarball

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// obeyModes has the test's thread give up root's way past permissions. The thread ends with the test.
func obeyModes(t *testing.T) {
	runtime.LockOSThread()
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	check(t, unix.Capget(&header, &sets[0]))
	sets[0].Effective &^= 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH
	check(t, unix.Capset(&header, &sets[0]))
}

// closable is target for a test that leaves folders which could not be emptied.
func closable(t *testing.T) *os.Root {
	outside, root := target(t)
	t.Cleanup(func() { check(t, exec.Command("chmod", "-R", "u+rwx", outside).Run()) })
	return root
}

func modeOf(t *testing.T, root *os.Root, name string) fs.FileMode {
	t.Helper()
	info, err := root.Stat(name)
	check(t, err)
	return info.Mode() &^ fs.ModeDir
}

func TestUnreadableEntriesAreNamedAndTheRestIsCopied(t *testing.T) {
	obeyModes(t)
	from := closable(t)
	check(t, from.WriteFile("a", nil, 0), from.Mkdir("b", 0), from.Mkdir("c", 0o700), from.WriteFile("c/in", nil, 0o600), from.Chmod("c", 0o400),
		from.WriteFile("z", []byte("last"), 0o600))
	var named []string
	reporting := Options{Unreadable: func(name, cause string) { named = append(named, name+": "+cause) }}
	for who, ends := range map[string][2]Options{"the sender": {reporting, {}}, "the receiver": {{}, reporting}, "nobody": {}} {
		var archive bytes.Buffer
		named = nil
		to := closable(t)
		check(t, to.WriteFile("a", []byte("old"), 0o600), PackWith(&archive, from, ends[0]))
		err := UnpackWith(&archive, to, ends[1])
		if who == "nobody" && (err == nil || !strings.Contains(err.Error(), "3 could not be read")) {
			t.Errorf("a part was taken for the whole: %v", err)
		} else if want := []string{"a: permission denied", "b: permission denied", "c/in: permission denied"}; who != "nobody" && (err != nil || !slices.Equal(named, want)) {
			t.Errorf("%s named %q, with %v", who, named, err)
		}
		old, _ := to.ReadFile("a")
		if last, _ := to.ReadFile("z"); string(old)+string(last) != "oldlast" {
			t.Errorf("when %s reports, the files hold %q and %q", who, old, last)
		}
	}
}

func TestModesAreKeptAndACopyCanBeRepeated(t *testing.T) {
	obeyModes(t)
	from, to := closable(t), closable(t)
	check(t, from.MkdirAll("locked/inner", 0o755), from.Mkdir("shared", 0o755), from.Mkdir("theirs", 0o755), to.Mkdir("theirs", 0o700),
		from.WriteFile("locked/inner/file", nil, 0o600), from.WriteFile("open", nil, 0o600))
	modes := map[string]fs.FileMode{".": 0o550, "locked": 0o555, "locked/inner": 0o500, "locked/inner/file": 0o444, "shared": 0o777, "open": 0o666}
	for name, mode := range modes {
		check(t, from.Chmod(name, mode))
	}
	modes["theirs"] = 0o700
	for _, first := range []bool{true, false} {
		var archive bytes.Buffer
		check(t, PackWith(&archive, from, Options{RootMode: first}), Unpack(&archive, to, nil))
		for name, mode := range modes {
			if got := modeOf(t, to, name); got != mode {
				t.Errorf("%s has mode %v, want %v", name, got, mode)
			}
		}
	}
}

func TestTheTargetsOwnModeTakesBothEnds(t *testing.T) {
	from := closable(t)
	check(t, from.Mkdir("sub", 0o770), from.Chmod("sub", 0o770), from.Chmod(".", 0o777))
	for _, sender := range []bool{true, false} {
		var archive bytes.Buffer
		to := closable(t)
		check(t, to.Chmod(".", 0o700|fs.ModeSetgid), PackWith(&archive, from, Options{RootMode: sender}), UnpackWith(&archive, to, Options{RootMode: !sender}))
		if top, sub := modeOf(t, to, "."), modeOf(t, to, "sub"); top != 0o700|fs.ModeSetgid || sub != 0o770|fs.ModeSetgid {
			t.Errorf("the target has mode %v, and its new folder %v", top, sub)
		}
	}
}

func TestHolesAreKept(t *testing.T) {
	from, to := closable(t), closable(t)
	content := make([]byte, 8<<20)
	content[4<<20] = 1
	var archive bytes.Buffer
	var stat syscall.Stat_t
	check(t, from.WriteFile("file", content, 0o600), Pack(&archive, from, nil), Unpack(&archive, to, nil), syscall.Stat(to.Name()+"/file", &stat))
	if got, _ := to.ReadFile("file"); !bytes.Equal(got, content) || stat.Blocks*512 > 128<<10 {
		t.Errorf("got %d bytes in %d sectors", len(got), stat.Blocks)
	}
}

func TestASmallArchiveOfAVastSparseFileIsRefused(t *testing.T) {
	from, to := closable(t), closable(t)
	check(t, from.WriteFile("vast", nil, 0o600), os.Truncate(from.Name()+"/vast", maxSparseBytes+1))
	archive, err := exec.Command("tar", "--create", "--sparse", "--format=posix", "--directory", from.Name(), "vast").Output()
	check(t, err)
	if header, err := tar.NewReader(bytes.NewReader(archive)).Next(); err != nil || header.Size <= maxSparseBytes {
		t.Fatalf("tar wrote %+v, %v", header, err)
	}
	if err := Unpack(bytes.NewReader(archive), to, nil); err == nil || !strings.Contains(err.Error(), "64 GiB") {
		t.Errorf("got %v", err)
	}
}
