package volumes

import (
	"path"
	"strings"
	"testing"
)

func TestMountsThatAreRefused(t *testing.T) {
	for want, mounts := range map[string][]Mount{
		"cannot name a volume":    {{Name: "other/data", Path: "/data"}},
		"give an absolute path":   {{Name: "a", Path: "data"}},
		"no colon or dollar":      {{Name: "a", Path: "/$(HOME)"}},
		"which the sandbox needs": {{Name: "a", Path: "/data/../.paddock"}},
		"overlap":                 {{Name: "a", Path: "/data"}, {Name: "b", Path: "/data/inner/"}},
		"may have 16":             make([]Mount, 17),
	} {
		if _, err := Encode(mounts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", mounts, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`[{"name":"a","path":"/data/"},{"name":"b","path":"/database","readOnly":true}]`)
	f.Add(`[{"name":"a","path":"//proc/1"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		mounts, _ := Parse(text)
		for _, mount := range mounts {
			if mount.Path != path.Join("/", mount.Path) || mount.Path == "/" || Holds("/proc", mount.Path) || Holds("/.paddock", mount.Path) {
				t.Errorf("%s gives %v", text, mount)
			}
		}
	})
}
