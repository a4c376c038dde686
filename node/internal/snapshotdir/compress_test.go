package snapshotdir

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

var somePages = bytes.Repeat([]byte("a page of memory "), 50_000)

func anyRoom(int64) error { return nil }

func shrink(t *testing.T, dir string) {
	t.Helper()
	m, _, err := Read(dir)
	must(t, err)
	compressed, err := Compress(t.Context(), dir, m.Compressible(dir))
	must(t, err)
	must(t, RemovePlain(dir, compressed))
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

// Each case is what a kill, a power cut or a bad disk can leave of a compressed folder.
func TestEveryReaderTakesWhicheverFormIsSound(t *testing.T) {
	for name, files := range map[string]map[string][]byte{
		"compressed alone":         {},
		"both forms":               {"pages.img": somePages},
		"a plain file cut short":   {"pages.img": somePages[:9]},
		"a plain file of zeros":    {"pages.img": make([]byte, len(somePages))},
		"a damaged compressed one": {"pages.img": somePages, "pages.img.zst": []byte("junk")},
		"drafts":                   {compressingName: []byte("half"), expandingName: []byte("half")},
	} {
		t.Run(name, func(t *testing.T) {
			dir, digest := sealedFolder(t, somePages)
			var before, after bytes.Buffer
			must(t, Pack(t.Context(), &before, dir, Whole))
			shrink(t, dir)
			for name, data := range files {
				must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
			}
			_, err := Verify(t.Context(), dir, owner, digest, Whole)
			must(t, err)
			if must(t, Pack(t.Context(), &after, dir, Whole)); !bytes.Equal(before.Bytes(), after.Bytes()) {
				t.Error("the archive has changed")
			}
			for range 2 {
				_, err = Expand(t.Context(), dir, owner, digest, Whole, anyRoom)
				if got, _ := os.ReadFile(filepath.Join(dir, "pages.img")); err != nil || !bytes.Equal(got, somePages) {
					t.Fatalf("expanding gave %d bytes and %v", len(got), err)
				}
				if shrink(t, dir); exists(filepath.Join(dir, "pages.img")) {
					t.Fatal("the plain file is still there")
				}
			}
		})
	}
}

func TestDamageToTheOnlyFormIsCorruption(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"cut short": func(data []byte) []byte { return data[:len(data)-1] },
		"emptied":   func([]byte) []byte { return nil },
		"changed":   func(data []byte) []byte { return bytes.Replace(data, []byte("page"), []byte("cage"), 1) },
		"doubled":   func(data []byte) []byte { return bytes.Repeat(data, 2) },
	} {
		dir, digest := sealedFolder(t, somePages)
		shrink(t, dir)
		path := filepath.Join(dir, "pages.img.zst")
		data, err := os.ReadFile(path)
		must(t, errors.Join(err, os.WriteFile(path, damage(data), 0o600)))
		_, verifyErr := Verify(t.Context(), dir, owner, digest, Whole)
		_, expandErr := Expand(t.Context(), dir, owner, digest, Whole, anyRoom)
		if !errors.Is(verifyErr, ErrCorrupt) || !errors.Is(expandErr, ErrCorrupt) || exists(filepath.Join(dir, "pages.img")) {
			t.Errorf("%s: got %v and %v, or a plain file", name, verifyErr, expandErr)
		}
	}
}

func TestAFullDiskOnlyDelaysExpansion(t *testing.T) {
	if !exists("/dev/full") {
		t.Skip("this system has no /dev/full")
	}
	dir, digest := sealedFolder(t, somePages)
	shrink(t, dir)
	must(t, os.Symlink("/dev/full", filepath.Join(dir, expandingName)))
	for _, room := range []func(int64) error{func(int64) error { return syscall.ENOSPC }, anyRoom} {
		if _, err := Expand(t.Context(), dir, owner, digest, Whole, room); !errors.Is(err, syscall.ENOSPC) || errors.Is(err, ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	}
	_, err := Expand(t.Context(), dir, owner, digest, Whole, anyRoom)
	must(t, err)
}

func TestWhatDoesNotShrinkOrIsCancelledStaysAsItWas(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for ctx, pages := range map[context.Context][]byte{t.Context(): noise(1 << 20), cancelled: somePages} {
		dir, _ := sealedFolder(t, pages)
		m, _, _ := Read(dir)
		compressed, err := Compress(ctx, dir, m.Compressible(dir))
		if entries, _ := os.ReadDir(dir); !errors.Is(err, ctx.Err()) || len(compressed) > 0 || len(entries) != len(m.Files)+1 {
			t.Errorf("got %v, %v, and the files %v", compressed, err, entries)
		}
	}
}

func TestSectionsSumToTheChecksumOfTheWhole(t *testing.T) {
	data := noise(maxSections*minSectionBytes + 3)
	for _, size := range []int{0, 1, 2*minSectionBytes + 1, len(data)} {
		read, sum, err := sumOf(t.Context(), bytes.NewReader(data), int64(size))
		if want := crc32.Checksum(data[:size], castagnoli); err != nil || read != int64(size) || sum != want {
			t.Errorf("%d bytes: got %d, %x and %v, want %x", size, read, sum, err, want)
		}
	}
}
