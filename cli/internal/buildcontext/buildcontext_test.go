package buildcontext

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func newFolder(t *testing.T) (Folder, string) {
	dir := t.TempDir()
	setup := exec.Command("sh", "-euc", `mkdir -p app/src app/logs; echo key >private; cd app
		touch a.py b.py .env src/c.py logs/x logs/keep; ln -s ../private outside; ln -s .. up; ln -s .env config
		printf '\357\273\277.env\r\nlogs\r\n!logs/keep\r\n' >.dockerignore`)
	setup.Dir = dir
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	folder, err := Open(filepath.Join(dir, "app"))
	if err != nil {
		t.Fatal(err)
	}
	return folder, filepath.Join(dir, "app")
}

func TestSourcesAreMatchedAsDockerDoes(t *testing.T) {
	folder, _ := newFolder(t)
	for sources, want := range map[string]string{
		".":          ".: .dockerignore a.py b.py config logs/keep outside src src/c.py up",
		"/a.py":      "a.py: a.py",
		"*.py src":   ".: a.py b.py c.py",
		"a.py none*": "a.py: a.py",
		".env":       "leaves it out",
		"config":     "leaves it out",
		"logs":       ".: keep",
		"missing":    "is not in",
		"outside":    "leads to no file inside",
		"up/private": "leads to no file inside",
		"../private": "is not in",
	} {
		files, err := folder.Match(strings.Fields(sources))
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", sources, err, want)
			}
			continue
		}
		got := files.Source + ":"
		for _, e := range files.entries {
			got += " " + e.header.Name
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", sources, got, want)
		}
	}
}

func TestTheHashFollowsContentAndNotTimes(t *testing.T) {
	_, dir := newFolder(t)
	file := filepath.Join(dir, "a.py")
	_ = os.WriteFile(file, []byte("1"), 0o644)
	first, _ := Take(file)
	_ = os.Chtimes(file, time.Unix(1, 0), time.Unix(1, 0))
	touched, _ := Take(file)
	_ = os.WriteFile(file, []byte("2"), 0o644)
	if edited, _ := Take(file); touched.Hash != first.Hash || edited.Hash == first.Hash {
		t.Errorf("at first %s, touched %s, edited %s", first.Hash, touched.Hash, edited.Hash)
	}
	if err := first.Pack(io.Discard); err == nil {
		t.Error("a changed file was packed under the old hash")
	}
}
