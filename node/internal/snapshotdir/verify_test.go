package snapshotdir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

var owner = Identity{Namespace: "team", Name: "nap", UID: "uid-1"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sealedFolder(t testing.TB, pages []byte) (dir, digest string) {
	dir = t.TempDir()
	for name, data := range map[string][]byte{"checkpoint.img": []byte("123456789"), "pages.img": pages, "pages_meta.img": nil} {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	_, digest, err := Seal(dir, Manifest{Identity: owner, Runsc: "sha256:aa", ImageID: "sha256:bb"})
	must(t, err)
	return dir, digest
}

func TestASealedFolderVerifies(t *testing.T) {
	dir, digest := sealedFolder(t, make([]byte, chunkBytes+1))
	m, err := Verify(t.Context(), dir, owner, digest, Whole)
	must(t, err)
	// The sum is CRC-32C's standard check value.
	if m.Format != 1 || m.Size() != chunkBytes+10 || m.Files[0] != (File{"checkpoint.img", 9, 0xe3069283}) {
		t.Errorf("got %+v", m)
	}
	text, err := os.ReadFile(filepath.Join(dir, "manifest.json"))
	must(t, err)
	if want := fmt.Sprintf("sha256:%x", sha256.Sum256(text)); digest != want {
		t.Errorf("the digest is %s, want %s", digest, want)
	}
	if again, same, err := Seal(dir, m); err != nil || same != digest || !reflect.DeepEqual(again, m) {
		t.Errorf("sealing again gave %+v, %s, %v", again, same, err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Verify(cancelled, dir, owner, digest, Whole); !errors.Is(err, context.Canceled) || errors.Is(err, ErrCorrupt) {
		t.Errorf("a cancelled check gave %v", err)
	}
}

func TestVerifyFindsDamage(t *testing.T) {
	write := func(name, text string) func() error {
		return func() error { return os.WriteFile(name, []byte(text), 0o600) }
	}
	for says, damage := range map[string]func() error{
		"pages.img is missing":     func() error { return os.Remove("pages.img") },
		"manifest.json is missing": func() error { return os.Remove("manifest.json") },
		"not a regular file": func() error {
			return errors.Join(os.Remove("pages.img"), os.Symlink("checkpoint.img", "pages.img"))
		},
		"has 3 bytes":         write("pages.img", "pag"),
		"has 6 bytes":         write("pages.img", "pages!"),
		"checksum":            write("pages.img", "pagez"),
		"not in its manifest": write("extra", ""),
		"unreadable":          write("manifest.json", "{"),
		"has format 3":        write("manifest.json", `{"format":3,"files":"other"}`),
		"digest":              write("manifest.json", `{"format":1,"files":[{"name":"a"}]}`),
	} {
		t.Run(says, func(t *testing.T) {
			dir, digest := sealedFolder(t, []byte("pages"))
			t.Chdir(dir)
			must(t, damage())
			_, err := Verify(t.Context(), dir, owner, digest, Whole)
			if !errors.Is(err, ErrCorrupt) || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), says) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestVerifyRefusesAnotherOwner(t *testing.T) {
	dir, digest := sealedFolder(t, nil)
	for _, other := range []Identity{{"other", "nap", "uid-1"}, {"team", "other", "uid-1"}, {"team", "nap", "other"}} {
		if _, err := Verify(t.Context(), dir, other, digest, Whole); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%+v: got %v", other, err)
		}
	}
}

func TestNoCopy(t *testing.T) {
	empty := t.TempDir()
	if _, err := Verify(t.Context(), filepath.Join(empty, "absent"), owner, "", Whole); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Verify gave %v", err)
	}
	if _, _, err := Seal(empty, Manifest{Identity: owner}); err == nil {
		t.Error("an empty folder was sealed")
	}
	if _, _, err := Read(empty); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Read gave %v", err)
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"format":1,"uid":"u","files":[{"name":"a","size":1,"crc32c":2}]}`))
	f.Add([]byte(`{"format":1,"files":[{"name":"../a"}]}`))
	f.Add([]byte(`{"format":1,"files":[{"name":"a","size":9223372036854775807},{"name":"b","size":1}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := parseManifest(text)
		if err != nil && !errors.Is(err, ErrCorrupt) || m.Size() < 0 {
			t.Fatalf("got %+v, %v", m, err)
		}
		for _, file := range m.Files {
			if filepath.Dir(filepath.Join("/dir", file.Name)) != "/dir" || file.Name == manifestName {
				t.Fatalf("accepted the name %q", file.Name)
			}
		}
	})
}

func BenchmarkVerify256MiB(b *testing.B) {
	dir, digest := sealedFolder(b, make([]byte, 256<<20))
	b.SetBytes(256 << 20)
	for b.Loop() {
		_, err := Verify(b.Context(), dir, owner, digest, Whole)
		must(b, err)
	}
}
