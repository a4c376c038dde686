package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
)

func linkedFolder(t testing.TB) *Service {
	s, err := New(t.TempDir(), &gate.Gate{}, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	err = os.MkdirAll(s.Path("a/b"), 0o755)
	for link, target := range map[string]string{
		"up": "..", "abs": "/", "home": s.dir, "deep": "a/b", "a/top": "..", "chain": "a/top/up", "loop": "loop",
	} {
		err = errors.Join(err, os.Symlink(target, s.Path(link)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestConfinedFollowsLinksThatStayInside(t *testing.T) {
	s := linkedFolder(t)
	for name, want := range map[string]string{
		"": "", "/a": "a", "a//./b/": "a/b", "deep/new/x": "a/b/new/x", "deep/../x": "a/x", "a/top/deep": "a/b", "home/a": "a", s.dir: "", s.dir + "/a": "a",
	} {
		if got, err := s.Confined(name); s.Name(got) != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
	for name, want := range map[string]error{
		"..": ErrOutside, "/../a": ErrOutside, "up/x": ErrOutside, "abs/x": ErrOutside, "chain/x": ErrOutside, "new/../up/x": ErrOutside,
		s.dir + "/..": ErrOutside, "loop": syscall.ELOOP, strings.Repeat("a/", 3000): syscall.ENAMETOOLONG,
	} {
		if got, err := s.Confined(name); !errors.Is(err, want) {
			t.Errorf("%.20s: got %q, %v; want %v", name, got, err, want)
		}
	}
}

func FuzzConfinedStaysInsideAndLeavesNoLinks(f *testing.F) {
	s := linkedFolder(f)
	for _, seed := range []string{"deep/../top/deep", "up/x", "a/top/new/../chain", "up", "up/", "a/../..", "abs/."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		check := func(resolved, linkFree string) {
			if !within(s.realDir, resolved) || filepath.Clean(resolved) != resolved {
				t.Fatalf("%q became %q", name, resolved)
			}
			for part := linkFree; part != "/"; part = filepath.Dir(part) {
				if _, err := os.Readlink(part); err == nil {
					t.Fatalf("%q became %q, where %q is a link", name, resolved, part)
				}
			}
		}
		if resolved, err := s.Confined(name); err == nil {
			check(resolved, resolved)
		}
		if resolved, err := s.ConfinedEntry(name); err == nil {
			check(resolved, filepath.Dir(resolved))
		}
	})
}

func TestTheRootCanBeTheWorkFolder(t *testing.T) {
	s, _ := New("/", &gate.Gate{}, nil, 0)
	for _, name := range []string{"", "/", ".."} {
		if got, err := s.Confined(name); got != "/" || err != nil {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
}
