package foldertar_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// tempDir can be removed whatever modes a test leaves in it.
func tempDir(t *testing.T) string {
	dir := t.TempDir()
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", dir).Run() })
	return dir
}

func pack(t *testing.T, dir string) []byte {
	t.Helper()
	var archive bytes.Buffer
	if err := foldertar.Pack(t.Context(), &archive, dir); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func unpack(t *testing.T, archive []byte, dir string) {
	t.Helper()
	if err := foldertar.Unpack(t.Context(), bytes.NewReader(archive), dir); err != nil {
		t.Fatal(err)
	}
}

// describe gives a line for each entry, with all that a copy must keep.
func describe(dir string) (lines []string) {
	firstNames := map[uint64]string{}
	var visit func(name string)
	visit = func(name string) {
		path := filepath.Join(dir, name)
		var stat unix.Stat_t
		check(unix.Lstat(path, &stat))
		if firstNames[stat.Ino] == "" {
			firstNames[stat.Ino] = name
		}
		line := fmt.Sprintf("%q %o %d:%d %v is %q", name, stat.Mode, stat.Uid, stat.Gid, stat.Mtim, firstNames[stat.Ino])
		kind := stat.Mode & unix.S_IFMT
		if kind == unix.S_IFDIR || kind == unix.S_IFREG {
			_ = unix.Chmod(path, stat.Mode|0o500)
			defer func() { _ = unix.Chmod(path, stat.Mode) }()
		}
		switch kind {
		case unix.S_IFLNK:
			line += must(os.Readlink(path))
		case unix.S_IFREG:
			line += fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(path))))
		case unix.S_IFDIR:
			for _, child := range must(os.ReadDir(path)) {
				visit(filepath.Join(name, child.Name()))
			}
		}
		lines = append(lines, line)
	}
	visit(".")
	return lines
}

func wantSame(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n%s\nwant:\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func growTree(random *rand.Rand, dir string) {
	stems := []string{"a", "a.", "\xff\xfe", "new\nline", " ", "é", strings.Repeat("long", 40), `back\`}
	folders, leaves, all := []string{dir}, []string{}, []string{dir}
	for i := range random.IntN(40) {
		path := fmt.Sprint(folders[random.IntN(len(folders))], "/", stems[random.IntN(len(stems))], i)
		switch kind := random.IntN(7); {
		case kind < 2:
			check(os.Mkdir(path, 0o700))
			folders, all = append(folders, path), append(all, path)
			continue
		case kind == 2:
			check(os.Symlink([]string{"/no/such", "../../..", "\xff", strings.Repeat("x/", 900)}[random.IntN(4)], path))
		case kind == 3:
			check(unix.Mkfifo(path, 0o600))
		case kind == 4 && len(leaves) > 0:
			check(os.Link(leaves[random.IntN(len(leaves))], path))
		default:
			file, span := must(os.Create(path)), []int64{1, 9000, 3 << 20}[random.IntN(3)]
			for range random.IntN(4) {
				must(file.WriteAt(bytes.Repeat([]byte{byte(i)}, int(random.Int64N(span)/2)), random.Int64N(span)))
			}
			check(file.Truncate(random.Int64N(span)))
			check(file.Close())
		}
		leaves, all = append(leaves, path), append(all, path)
	}
	for _, path := range slices.Backward(all) {
		if os.Geteuid() == 0 {
			check(os.Lchown(path, random.IntN(3)*1_500_000, random.IntN(3)))
		}
		moment := unix.NsecToTimespec(random.Int64N(2e18) - 1e17)
		check(unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{moment, moment}, unix.AT_SYMLINK_NOFOLLOW))
		if must(os.Lstat(path)).Mode()&os.ModeSymlink == 0 {
			check(unix.Chmod(path, []uint32{0, 0o555, 0o755, random.Uint32N(0o10000)}[random.IntN(4)]))
		}
	}
}

func TestRandomTreesSurviveARoundTrip(t *testing.T) {
	to := tempDir(t) // Each tree must replace the one before.
	for seed := range uint64(40) {
		from := tempDir(t)
		growTree(rand.New(rand.NewPCG(seed, 0)), from)
		want := describe(from)
		archive := pack(t, from)
		wantSame(t, fmt.Sprint("the source after packing, seed ", seed), describe(from), want)
		check(foldertar.Check(bytes.NewReader(archive)))
		unpack(t, archive, to)
		wantSame(t, fmt.Sprint("the copy, seed ", seed), describe(to), want)
	}
}

// rerun runs one test in a new process, which only root can set up. It sets FOLDERTAR_DIR to dir.
func rerun(t *testing.T, test, dir string, attributes *syscall.SysProcAttr) {
	if os.Geteuid() != 0 {
		t.Skip("this needs root")
	}
	temp := must(os.MkdirTemp("", "foldertar"))
	defer os.RemoveAll(temp)
	check(os.Chmod(temp, 0o777))
	check(os.WriteFile(temp+"/test", must(os.ReadFile(must(os.Executable()))), 0o755))
	cmd := exec.Command(temp+"/test", "-test.run", "^"+test+"$")
	cmd.Dir, cmd.SysProcAttr, cmd.Env = temp, attributes, append(os.Environ(), "TMPDIR="+temp, "FOLDERTAR_DIR="+dir)
	if out, err := cmd.CombinedOutput(); os.IsPermission(err) {
		t.Skip("this needs more privileges: ", err)
	} else if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

var asNobody = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}

func TestRandomTreesSurviveWithoutRoot(t *testing.T) {
	rerun(t, "TestRandomTreesSurviveARoundTrip", "", asNobody)
}

func TestAVolumeWithAnotherUsersFiles(t *testing.T) {
	dir := os.Getenv("FOLDERTAR_DIR")
	if dir == "" {
		dir = must(os.MkdirTemp("", "volume"))
		defer os.RemoveAll(dir)
		check(os.MkdirAll(dir+"/volume/seeded", 0o755))
		check(os.WriteFile(dir+"/volume/seeded/fixed", []byte("fixed"), 0o644))
		check(os.WriteFile(dir+"/volume/seeded/shared", nil, 0o644))
		check(os.WriteFile(dir+"/secret", []byte("secret"), 0o600))
		for path, mode := range map[string]os.FileMode{"": 0o755, "/volume": 0o777, "/volume/seeded/shared": 0o666} {
			check(os.Chmod(dir+path, mode))
		}
		rerun(t, t.Name(), dir, asNobody)
		return
	}
	if err := foldertar.Pack(t.Context(), io.Discard, dir); err == nil || !strings.Contains(err.Error(), `"secret"`) {
		t.Errorf("packing an unreadable file: %v", err)
	}
	var salvaged bytes.Buffer
	var skipped []error
	check(foldertar.Options{Skip: func(cause error) { skipped = append(skipped, cause) }}.Pack(t.Context(), &salvaged, dir))
	if !strings.Contains(salvaged.String(), "volume/seeded/fixed") || len(skipped) != 1 || foldertar.Check(&salvaged) != nil {
		t.Errorf("skipped %v, want the other files in a sound archive", skipped)
	}
	dir += "/volume"
	check(os.WriteFile(dir+"/mine", []byte("mine"), 0o644))
	check(os.WriteFile(dir+"/seeded/shared", []byte("shared"), 0o644))
	archive := pack(t, dir)
	check(os.Remove(dir + "/mine"))
	check(os.Truncate(dir+"/seeded/shared", 0))
	unpack(t, archive, dir)
	for _, name := range []string{"mine", "seeded/fixed", "seeded/shared"} {
		if got := must(os.ReadFile(dir + "/" + name)); string(got) != filepath.Base(name) {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func TestMountPointsAreLeftAlone(t *testing.T) {
	if os.Getenv("FOLDERTAR_DIR") == "" {
		rerun(t, t.Name(), "own mounts", &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS})
		return
	}
	dir, volume, other := t.TempDir(), t.TempDir(), t.TempDir()
	check(os.WriteFile(volume+"/theirs", nil, 0o644))
	check(os.MkdirAll(dir+"/a/mount point", 0o755))
	check(os.WriteFile(dir+"/a/mount point/covered", nil, 0o644))
	withCovered := pack(t, dir)
	check(unix.Mount(volume, dir+"/a/mount point", "", unix.MS_BIND, ""))
	defer func() { check(unix.Unmount(dir+"/a/mount point", 0)) }()
	if bytes.Contains(pack(t, dir), []byte("theirs")) {
		t.Error("the archive has a file of the mount")
	}
	want := describe(volume)
	for _, archive := range [][]byte{withCovered, pack(t, other)} {
		unpack(t, archive, dir)
		wantSame(t, "the mount", describe(dir+"/a/mount point"), want)
	}
}

func TestHolesCostNothing(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	file := must(os.Create(from + "/sparse"))
	must(file.WriteAt([]byte("middle"), 5<<30))
	check(file.Truncate(10 << 30))
	check(file.Close())
	archive := pack(t, from)
	unpack(t, archive, to)
	copied, got := must(os.Open(to+"/sparse")), make([]byte, 6)
	defer copied.Close()
	must(copied.ReadAt(got, 5<<30))
	stat := must(copied.Stat()).Sys().(*syscall.Stat_t)
	if len(archive) > 16<<10 || string(got) != "middle" || stat.Size != 10<<30 || stat.Blocks > 1024 {
		t.Errorf("the archive has %d bytes; the copy has %q, %d bytes, %d blocks", len(archive), got, stat.Size, stat.Blocks)
	}
}

func TestPathsLongerThanTheKernelTakes(t *testing.T) {
	from, to, deep := t.TempDir(), t.TempDir(), strings.Repeat("a folder's name/", 500)
	source, copied := must(os.OpenRoot(from)), must(os.OpenRoot(to))
	check(source.MkdirAll(deep, 0o755))
	check(source.WriteFile(deep+"file", []byte("deep"), 0o644))
	check(source.Link(deep+"file", "link"))
	unpack(t, pack(t, from), to)
	if string(must(copied.ReadFile(deep+"file"))) != "deep" ||
		!os.SameFile(must(copied.Stat(deep+"file")), must(copied.Stat("link"))) {
		t.Error("the deep file or its link is wrong")
	}
}

func TestSocketsAreSkipped(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	check(unix.Mknod(from+"/socket", unix.S_IFSOCK|0o600, 0))
	unpack(t, pack(t, from), to)
	if entries := must(os.ReadDir(to)); len(entries) > 0 {
		t.Errorf("got %v", entries)
	}
}
