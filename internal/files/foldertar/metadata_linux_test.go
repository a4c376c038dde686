package foldertar_test

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAFilesMetadataIsKeptOfItsExtendedAttributes(t *testing.T) {
	from, to := tempDir(t), tempDir(t)
	files := map[string][]byte{"empty": nil, "small": []byte("text"), "sparse": make([]byte, 2<<20)}
	kept := map[string]string{"user.e2b.author": "ann\n\x00\xff", "user.e2b.a=b": ""}
	for name, content := range files {
		path := filepath.Join(from, name)
		check(os.WriteFile(path, content, 0o644))
		if err := unix.Setxattr(path, "user.other", []byte("y"), 0); err != nil {
			t.Skipf("not run: %v", err)
		}
		for key, value := range kept {
			check(unix.Setxattr(path, key, []byte(value), 0))
		}
		check(os.Chmod(path, 0o444))
	}
	unpack(t, pack(t, from), to)
	buffer := make([]byte, 100)
	for name := range files {
		for key, want := range kept {
			if n, err := unix.Getxattr(filepath.Join(to, name), key, buffer); err != nil || string(buffer[:n]) != want {
				t.Errorf("%s lost %s: %v", name, key, err)
			}
		}
		if _, err := unix.Getxattr(filepath.Join(to, name), "user.other", buffer); err == nil {
			t.Errorf("%s kept another attribute", name)
		}
	}
}
