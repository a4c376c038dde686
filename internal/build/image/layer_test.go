package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestArchiveIsSortedWithParentsAndModes(t *testing.T) {
	archive, err := Files{
		"/usr/bin/tool": Executable([]byte("abc")),
		"/bin":          Link("usr/bin"),
		"/tmp":          {Mode: fs.ModeDir | fs.ModeSticky | 0o777},
		"/tmp/mine":     {Mode: fs.ModeSetuid | 0o700, Owner: 1000},
	}.archive()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for files := tar.NewReader(bytes.NewReader(archive)); ; {
		h, err := files.Next()
		if err != nil {
			break
		}
		got = append(got, fmt.Sprintf("%s mode=%o owner=%d size=%d time=%d link=%s", h.Name, h.Mode, h.Uid, h.Size, h.ModTime.Unix(), h.Linkname))
	}
	want := []string{
		"bin mode=777 owner=0 size=0 time=0 link=usr/bin",
		"tmp/ mode=1777 owner=0 size=0 time=0 link=",
		"tmp/mine mode=700 owner=1000 size=0 time=0 link=",
		"usr/ mode=755 owner=0 size=0 time=0 link=",
		"usr/bin/ mode=755 owner=0 size=0 time=0 link=",
		"usr/bin/tool mode=755 owner=0 size=3 time=0 link=",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
