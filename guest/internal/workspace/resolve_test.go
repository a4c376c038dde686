package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func linkedWorkspace(t testing.TB) *Workspace {
	w, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	err = w.root.MkdirAll("a/b", 0o755)
	for link, target := range map[string]string{"up": "..", "abs": "/", "deep": "a/b", "a/top": "..", "chain": "a/top/up", "loop": "loop"} {
		err = errors.Join(err, w.root.Symlink(target, link))
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestResolveFollowsLinksItself(t *testing.T) {
	w := linkedWorkspace(t)
	for name, want := range map[string]string{"": ".", "a//./b/": "a/b", "deep/new/x": "a/b/new/x", "deep/../x": "a/x", "a/top/deep": "a/b"} {
		if got, err := w.resolve(name); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
	for name, want := range map[string]error{
		"..": ErrOutside, "/a": ErrOutside, "up/x": ErrOutside, "abs/x": ErrOutside, "chain/x": ErrOutside, "new/../up/x": ErrOutside,
		"loop": syscall.ELOOP, strings.Repeat("a/", 3000): syscall.ENAMETOOLONG,
	} {
		if got, err := w.resolve(name); !errors.Is(err, want) {
			t.Errorf("%.20s: got %q, %v; want %v", name, got, err, want)
		}
	}
}

func FuzzResolveLeavesNoLinks(f *testing.F) {
	w := linkedWorkspace(f)
	for _, seed := range []string{"deep/../top/deep", "up/x", "a/top/new/../chain"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		resolved, err := w.resolve(name)
		if err != nil {
			return
		}
		if !filepath.IsLocal(resolved) {
			t.Fatalf("%q became %q", name, resolved)
		}
		for part := resolved; part != "."; part = filepath.Dir(part) {
			if _, err := os.Readlink(filepath.Join(w.Dir(), part)); err == nil {
				t.Fatalf("%q became %q, where %q is a link", name, resolved, part)
			}
		}
	})
}
