package snapshotdir

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"
)

func packed(t testing.TB) (archive []byte, digest string) {
	dir, digest := sealedFolder(t, []byte("pages"))
	var out bytes.Buffer
	must(t, Pack(t.Context(), &out, dir, Whole))
	return out.Bytes(), digest
}

type entry struct {
	kind       byte
	name, text string
}

func tarOf(t testing.TB, entries ...entry) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, e := range entries {
		must(t, archive.WriteHeader(&tar.Header{Typeflag: e.kind, Name: e.name, Size: int64(len(e.text))}))
		_, err := io.WriteString(archive, e.text)
		must(t, err)
	}
	must(t, archive.Close())
	return out.Bytes()
}

func badArchives(t testing.TB) map[string][]byte {
	listing := func(files string) entry {
		return entry{tar.TypeReg, manifestName, `{"format":1,"files":[` + files + `]}`}
	}
	onlyA, a := listing(`{"name":"a"}`), entry{tar.TypeReg, "a", ""}
	good, _ := packed(t)
	return map[string][]byte{
		"empty":          nil,
		"manifest last":  tarOf(t, a, onlyA),
		"missing file":   tarOf(t, onlyA),
		"extra file":     tarOf(t, onlyA, a, entry{tar.TypeReg, "b", ""}),
		"listed twice":   tarOf(t, listing(`{"name":"a"},{"name":"a"}`), a, a),
		"path":           tarOf(t, listing(`{"name":"../a"}`), entry{tar.TypeReg, "../a", ""}),
		"link":           tarOf(t, onlyA, entry{tar.TypeSymlink, "a", ""}),
		"folder":         tarOf(t, onlyA, entry{tar.TypeDir, "a", ""}),
		"longer":         tarOf(t, onlyA, entry{tar.TypeReg, "a", "x"}),
		"over the limit": tarOf(t, listing(`{"name":"a","size":1000000}`)),
		"changed":        bytes.Replace(good, []byte("123456789"), []byte("123456780"), 1),
		"cut":            good[:bytes.LastIndex(good, []byte("123456789"))+4],
		"trailing data":  append(slices.Clone(good), 0),
	}
}

func TestAnUnpackedFolderVerifiesAndIsPrivate(t *testing.T) {
	archive, digest := packed(t)
	dir := filepath.Join(t.TempDir(), "copy")
	if err := Unpack(t.Context(), bytes.NewReader(archive), dir, 13, Whole); !errors.Is(err, ErrCorrupt) {
		t.Errorf("one byte over the limit gave %v", err)
	}
	must(t, Unpack(t.Context(), bytes.NewReader(archive), dir, 14, Whole))
	if err := Unpack(t.Context(), bytes.NewReader(archive), dir, 14, Whole); err == nil {
		t.Error("a folder with files was accepted")
	}
	_, err := Verify(t.Context(), dir, owner, digest, Whole)
	must(t, err)
	for _, name := range []string{"pages.img", manifestName} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestUnpackRefusesBadArchives(t *testing.T) {
	for name, archive := range badArchives(t) {
		parent := t.TempDir()
		err := Unpack(t.Context(), bytes.NewReader(archive), filepath.Join(parent, "copy"), 1000, Whole)
		if left, _ := os.ReadDir(parent); !errors.Is(err, ErrCorrupt) || len(left) > 0 {
			t.Errorf("%s: got %v and left %v", name, err, left)
		}
	}
}

func TestAFailingInputIsNotDamage(t *testing.T) {
	archive, _ := packed(t)
	for cut := 0; cut <= len(archive); cut += 128 {
		input := io.MultiReader(bytes.NewReader(archive[:cut]), iotest.ErrReader(io.ErrUnexpectedEOF))
		if err := Unpack(t.Context(), input, t.TempDir(), 1000, Whole); !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrCorrupt) {
			t.Errorf("after %d bytes: got %v", cut, err)
		}
	}
}

func TestPackRefusesAChangedFile(t *testing.T) {
	dir, _ := sealedFolder(t, []byte("pages"))
	must(t, os.WriteFile(filepath.Join(dir, "pages.img"), []byte("pagez"), 0o600))
	if err := Pack(t.Context(), io.Discard, dir, Whole); !errors.Is(err, ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	good, _ := packed(f)
	f.Add(good)
	for _, archive := range badArchives(f) {
		f.Add(archive)
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		dir := filepath.Join(t.TempDir(), "copy")
		if err := Unpack(t.Context(), bytes.NewReader(archive), dir, 1000, Whole); err != nil {
			if _, left := os.Stat(dir); !errors.Is(err, ErrCorrupt) || !errors.Is(left, fs.ErrNotExist) {
				t.Fatalf("got %v, and for the folder %v", err, left)
			}
			return
		}
		m, digest, err := Read(dir)
		must(t, err)
		if _, err := Verify(t.Context(), dir, m.Identity, digest, Whole); err != nil || m.Size() > 1000 {
			t.Fatalf("accepted %+v: %v", m, err)
		}
	})
}
