package guest_test

import (
	"fmt"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func TestUsageFollowsWhatCommandsUse(t *testing.T) {
	needLinux(t)
	dir := t.TempDir()
	g := guesttest.Start(t, "--memory-limit", fmt.Sprint(512*mib), "--disk-limit", fmt.Sprint(1024*mib), "--folder-limit", dir+"=0")
	usage := func() guestwire.Usage { return getJSON[guestwire.Usage](t, g.URL+guestwire.UsagePath) }
	if idle := usage(); idle != (guestwire.Usage{MemoryLimit: 512 * mib, DiskLimit: 1024 * mib}) {
		t.Errorf("an idle sandbox uses %+v", idle)
	}
	execute(t, g, "head -c 5242880 /dev/urandom >"+dir+"/file; dd if=/dev/zero of=/dev/null bs=32M &", 0)
	eventually(t, "the usage shows dd and the file", func() bool {
		now := usage()
		return now.CPUCores > 0 && now.CPUCores < 1.5 && now.MemoryUsed/(32*mib) == 1 && now.DiskUsed/mib == 5
	})
}
