package durability_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const python = "paddock.local/python:lab"

func TestSleeperWakesOnItsSavedImageAfterARetag(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	image := "paddock.local/python:" + string(l.ns)
	labtest.Retag(t, image, python)
	b := l.newBox(t, "b", python, image)
	b.sleep(t)
	labtest.Retag(t, image, "docker.io/library/busybox:1.36")
	if _, err := l.claim(t, "b", "control").shell(bounded(t), "command -v python3"); err == nil {
		t.Fatal("a new sandbox still has Python, so the tag has not moved")
	}
	// The second sleep saves a pod that is itself pinned to the old image.
	for round := range 2 {
		if round > 0 {
			b.sleep(t)
		}
		b.expectIntact(t)
		b.run(t, "python3 -c pass")
	}
}

func needMemory(t *testing.T, l *lab) {
	if !l.memory {
		t.Skip("not run: the chart's defaults save no memory")
	}
}

// The lab has one runsc, so the snapshot is made to name another.
func TestSleeperWakesWithItsFilesUnderAnotherRunsc(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	needMemory(t, l)
	b := l.newBox(t, "b")
	b.sleep(t)
	l.ns.Kubectl(t, "patch", "sandboxsnapshot/"+b.snapshot(t).Name, "--subresource=status", "--type=merge",
		`--patch={"status":{"runtime":{"runsc":"`+strings.Repeat("0", 64)+`"}}}`)
	b.expectLoss(t, false, "runsc")
	b.expectIntact(t)
}

func TestSleeperWakesWithItsFilesOnceMemorySleepIsOff(t *testing.T) {
	l := newLab(t)
	needMemory(t, l)
	b := l.newBox(t, "b")
	b.sleep(t)
	t.Cleanup(func() { labtest.Up(t) })
	labtest.Up(t, "--set", "global.sleep.memory=false")
	b.expectLoss(t, false, "emory sleep")
	b.expectIntact(t)
}
