package foldertar_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
)

func TestEveryCutIsAnError(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	check(os.WriteFile(from+"/plain", []byte("text"), 0o644))
	check(os.WriteFile(from+"/sparse", append(make([]byte, 8192), 1), 0o644))
	archive := pack(t, from)
	for length := 0; length < len(archive); length += 128 {
		checkErr := foldertar.Check(bytes.NewReader(archive[:length]))
		if err := foldertar.Unpack(t.Context(), bytes.NewReader(archive[:length]), to); err == nil || checkErr == nil {
			t.Errorf("cut at %d of %d: Unpack: %v; Check: %v", length, len(archive), err, checkErr)
		}
	}
}

func forge(headers ...tar.Header) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	check(w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: ".", Mode: 0o755}))
	for _, header := range append(headers, tar.Header{Typeflag: 'E', Name: "end"}) {
		check(w.WriteHeader(&header))
		must(w.Write(make([]byte, header.Size)))
	}
	check(w.Close())
	return archive.Bytes()
}

var (
	linkOut     = tar.Header{Typeflag: tar.TypeSymlink, Name: "a", Linkname: "../outside"}
	badArchives = map[string][]byte{
		"dots":                     forge(tar.Header{Name: "../outside/new"}),
		"file below a link":        forge(linkOut, tar.Header{Name: "a/file"}),
		"folder over a link":       forge(linkOut, tar.Header{Typeflag: tar.TypeDir, Name: "a"}),
		"hard link by dots":        forge(tar.Header{Typeflag: tar.TypeLink, Name: "b", Linkname: "../outside/file"}),
		"hard link through a link": forge(linkOut, tar.Header{Typeflag: tar.TypeLink, Name: "b", Linkname: "a/file"}),
		"piece of no file":         forge(linkOut, tar.Header{Typeflag: 'P', Name: "0", Size: 1}),
		"bytes after the end":      append(forge(), 0),
	}
)

func TestBadArchivesAreRefused(t *testing.T) {
	for name, archive := range badArchives {
		if unpackBesideBait(t, archive) == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	for _, archive := range badArchives {
		f.Add(archive)
	}
	f.Add(forge(linkOut, tar.Header{Typeflag: tar.TypeChar, Name: "device", Devmajor: 1, Devminor: 3}))
	f.Add(forge(tar.Header{Name: "old", PAXRecords: map[string]string{"PADDOCK.size": "9000"}},
		tar.Header{Typeflag: 'P', Name: "4096", Size: 5}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		if unpackBesideBait(t, archive) == nil {
			check(foldertar.Check(bytes.NewReader(archive)))
		}
	})
}

// unpackBesideBait fails the test if anything outside the folder changes, or a device appears.
func unpackBesideBait(t *testing.T, archive []byte) error {
	base := t.TempDir()
	dir, outside := base+"/dir", base+"/outside"
	check(os.Mkdir(dir, 0o755))
	check(os.Mkdir(outside, 0o755))
	check(os.WriteFile(outside+"/file", []byte("bait"), 0o644))
	check(os.Symlink(outside, dir+"/a"))
	check(os.Link(outside+"/file", dir+"/old"))
	want := describe(outside)
	err := foldertar.Unpack(t.Context(), bytes.NewReader(archive), dir)
	wantSame(t, "outside", describe(outside), want)
	if entries := must(os.ReadDir(base)); len(entries) != 2 {
		t.Errorf("beside the folder: %v", entries)
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		} else if entry.Type()&fs.ModeDevice != 0 {
			t.Errorf("%s is a device", path)
		}
		return nil
	})
	return err
}
