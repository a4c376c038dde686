package imagebuild

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-euc", "umask 022; "+script)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return string(out)
}

func TestALayerHasExactlyTheChanges(t *testing.T) {
	const setup = "mkdir -p d/sub e mount; echo 1 >d/a; echo 2 >d/sub/b; echo 3 >e/c; touch -d 2020-01-01 e/c; ln -s a d/link; sleep 0.02"
	for script, want := range map[string][]string{
		"cat d/a; ls -R; touch d/x; rm d/x; touch mount/x": nil,
		"rm d/a":                               {"d/ 755", "d/.wh.a 0"},
		"rm -r d":                              {".wh.d 0"},
		"rm -r d/sub; mkdir d/sub":             {"d/ 755", "d/sub/ 755", "d/sub/.wh.b 0"},
		"rm -r d/sub; echo >d/sub":             {"d/ 755", "d/sub 644"},
		"chmod u+s d/a; chmod 1777 e":          {"d/ 755", "d/a 4644", "e/ 1777"},
		"ln e/c d/same":                        {"d/ 755", "d/same 644", "e/ 755", "e/c 644 d/same"},
		"ln -sfn sub d/link":                   {"d/ 755", "d/link 777 sub"},
		"echo 4 >e/c; touch -d 2020-01-01 e/c": {"e/ 755", "e/c 644"},
	} {
		root, skip := t.TempDir(), map[string]bool{"mount": true}
		shell(t, root, setup)
		before, beforeErr := Scan(root, skip, time.Time{})
		shell(t, root, script)
		after, afterErr := Scan(root, skip, time.Time{})
		var layer bytes.Buffer
		if err := errors.Join(beforeErr, afterErr, WriteLayer(&layer, root, before, after)); err != nil {
			t.Fatal(err)
		}
		var got []string
		for entries := tar.NewReader(&layer); ; {
			header, err := entries.Next()
			if err != nil {
				break
			}
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %o %s", header.Name, header.Mode, header.Linkname)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestANameThatWouldDeleteIsRefused(t *testing.T) {
	root := t.TempDir()
	shell(t, root, "touch .wh.etc")
	after, _ := Scan(root, nil, time.Time{})
	if err := WriteLayer(io.Discard, root, Index{}, after); err == nil || !strings.Contains(err.Error(), "rename") {
		t.Errorf("got %v", err)
	}
}

func TestCopyFollowsTheRulesOfADockerfile(t *testing.T) {
	archive := shell(t, t.TempDir(), "mkdir -p src/sub srcother; echo >src/a; echo >src/sub/b; chmod 700 src/sub; ln -s a src/link; echo >srcother/c; tar -c .")
	for _, c := range []struct {
		source, destination string
		mode                *fs.FileMode
		want                string
	}{
		{"src", "new/app", nil, "new 755,new/app 755,new/app/a 644,new/app/link 777,new/app/sub 700,new/app/sub/b 644,old 755,old/sub 755,"},
		{"src", "old", nil, "old 755,old/a 644,old/link 777,old/sub 755,old/sub/b 644,"},
		{"src/a", "renamed", new(fs.FileMode(0o500)), "old 755,old/sub 755,renamed 500,"},
		{"src/a", "new/", nil, "new 755,new/a 644,old 755,old/sub 755,"},
		{"src/a", "old", nil, "old 755,old/a 644,old/sub 755,"},
	} {
		root := t.TempDir()
		shell(t, root, "mkdir -p old/sub")
		step := Copy{Source: c.source, Destination: root + "/" + c.destination, UID: os.Getuid(), GID: os.Getgid(), Mode: c.mode}
		err := step.From(strings.NewReader(archive))
		if got := shell(t, root, `find . -mindepth 1 -printf '%P %m\n' | LC_ALL=C sort | tr '\n' ,`); err != nil || got != c.want {
			t.Errorf("%s to %s gives %s: %v", c.source, c.destination, got, err)
		}
	}
	if err := (Copy{Source: "missing", Destination: filepath.Join(t.TempDir(), "x")}).From(strings.NewReader(archive)); err == nil {
		t.Error("a source that the archive lacks was copied")
	}
}
