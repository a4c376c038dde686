package cgroup

import (
	"strings"
	"testing"
)

func TestHierarchiesAreFoundWhereHostsMountThem(t *testing.T) {
	var got []string
	for _, h := range parse("3:name=systemd:/a:b\n2:cpu,cpuacct:/\n0::/c\n") {
		got = append(got, h.Dir()+h.path)
	}
	const want = "/sys/fs/cgroup/systemd/a:b /sys/fs/cgroup/cpu,cpuacct/ /sys/fs/cgroup/unified/c"
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func FuzzParseKeepsWholeLines(f *testing.F) {
	f.Add("4:memory:/a\n0::/\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, h := range parse(text) {
			if !strings.Contains(text+"\n", ":"+h.Controllers+":"+h.path+"\n") {
				t.Errorf("%+v is no line of %q", h, text)
			}
		}
	})
}
