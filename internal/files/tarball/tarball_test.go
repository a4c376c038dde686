package tarball

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// target returns an empty folder two levels inside another.
func target(t *testing.T) (outside string, root *os.Root) {
	outside = t.TempDir()
	check(t, os.MkdirAll(outside+"/a/target", 0o755))
	root, err := os.OpenRoot(outside + "/a/target")
	check(t, err)
	t.Cleanup(func() { _ = root.Close() })
	return outside, root
}

// archiveOf takes "name" for a file, "name/" for a folder and "name>target" for a link.
func archiveOf(t testing.TB, entries ...string) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Mode: 0o4755}
		if name, link, isLink := strings.Cut(entry, ">"); isLink {
			header.Name, header.Linkname, header.Typeflag = name, link, tar.TypeSymlink
		}
		check(t, archive.WriteHeader(header))
	}
	check(t, archive.Close())
	return out.Bytes()
}

func expectNothingLeaves(t *testing.T, archive []byte) {
	t.Helper()
	outside, root := target(t)
	_ = Unpack(bytes.NewReader(archive), root, nil)
	check(t, filepath.WalkDir(outside, func(name string, entry fs.DirEntry, err error) error {
		resolved, unresolved := filepath.EvalSymlinks(name)
		if info, _ := entry.Info(); info.Mode()&fs.ModeSetuid != 0 {
			t.Errorf("%s is setuid", name)
		}
		if name != outside && name != outside+"/a" && unresolved == nil && !strings.HasPrefix(resolved+"/", root.Name()+"/") {
			t.Errorf("%s leads to %s", name, resolved)
		}
		return err
	}))
}

func TestRoundTrip(t *testing.T) {
	_, from := target(t)
	_, to := target(t)
	check(t, from.MkdirAll("a/empty", 0o755), from.WriteFile("a/run\xff", []byte("\x00\xff"), 0o700), from.Symlink("../a/empty", "a/inward"),
		from.Symlink("/etc", "outward"), syscall.Mkfifo(from.Name()+"/pipe", 0o600), to.WriteFile("kept", nil, 0o600))
	var archive bytes.Buffer
	var skipped []string
	check(t, Pack(&archive, from, nil), Unpack(&archive, to, func(name string) { skipped = append(skipped, name) }))
	content, _ := to.ReadFile("a/run\xff")
	file, fileErr := to.Stat("a/run\xff")
	_, linkErr := to.Stat("a/inward")
	_, keptErr := to.Stat("kept")
	if check(t, fileErr, linkErr, keptErr); string(content) != "\x00\xff" || file.Mode() != 0o700 || !slices.Equal(skipped, []string{"outward", "pipe"}) {
		t.Errorf("got %q with mode %v, and skipped %q", content, file.Mode(), skipped)
	}
}

func TestHostileEntriesAreRefused(t *testing.T) {
	for _, entries := range [][]string{{"../x"}, {"a/../../x"}, {"/x"}, {"d/", "link>d", "link/x"}} {
		if _, root := target(t); !errors.Is(Unpack(bytes.NewReader(archiveOf(t, entries...)), root, nil), ErrUnsafe) {
			t.Errorf("%q was not refused", entries)
		}
	}
}

func TestPartIsNotTakenForTheWhole(t *testing.T) {
	_, from := target(t)
	_, to := target(t)
	check(t, from.WriteFile("file", make([]byte, 4096), 0o600), to.WriteFile("file", []byte("old"), 0o600))
	var whole, failed bytes.Buffer
	check(t, Pack(&whole, from, nil), from.Close())
	if Pack(&failed, from, nil) == nil {
		t.Fatal("packed a closed folder")
	}
	for _, archive := range [][]byte{whole.Bytes()[:2048], failed.Bytes()} {
		err := Unpack(bytes.NewReader(archive), to, nil)
		if content, _ := to.ReadFile("file"); err == nil || string(content) != "old" {
			t.Errorf("got %v, and %d bytes", err, len(content))
		}
	}
}

func TestNoMixOfLinksLeaves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func(words ...string) string {
		var steps []string
		for range 1 + random.IntN(3) {
			steps = append(steps, words[random.IntN(len(words))])
		}
		return strings.Join(steps, "/")
	}
	for range 500 {
		var entries []string
		for range 6 {
			entries = append(entries, name("a", "b", "c")+[]string{"", "/", ">" + name("a", "b", "..", "."), ">" + name("a", "..", ".")}[random.IntN(4)])
		}
		expectNothingLeaves(t, archiveOf(t, entries...))
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(archiveOf(f, "here>.", "up>here/..", "d/", "d/up>..", "d/../../x"))
	f.Fuzz(expectNothingLeaves)
}
