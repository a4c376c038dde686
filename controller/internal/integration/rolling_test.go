package integration

import (
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/api/agents"
)

func rollingPoolOfTwo(t *testing.T) *world {
	w := shared(t)
	w.template(plainPod)
	w.create("SandboxWarmPool", "pool", `metadata: {annotations: {paddock.dev/rolling-update: "true"}}, `+spec("replicas: 2, sandboxTemplateRef: {name: base}"))
	w.warm(2)
	return w
}

func TestUnderAFullQuotaOneOldSpareAtATimeMakesWay(t *testing.T) {
	w := rollingPoolOfTwo(t)
	w.fillQuota()
	w.patch("SandboxTemplate", "base", spec(secondPod))
	w.eventually(func() error {
		all := w.sandboxes()
		old := slices.DeleteFunc(slices.Clone(all), func(s agents.Sandbox) bool { return image(&s) != "app:1" })
		return unless(len(old) == 1 && len(all) == 3, "%d of %d members are old", len(old), len(all))
	})
	w.remove("ResourceQuota", "none")
	for _, member := range w.warm(2) {
		w.equal("image", image(&member), "app:2")
	}
}

func TestARollingPoolKeepsEachOldSpareUntilANewOneIsReady(t *testing.T) {
	w := rollingPoolOfTwo(t)
	w.patch("SandboxTemplate", "base", spec(manualPod))
	fresh := slices.DeleteFunc(w.members(4), func(s agents.Sandbox) bool { return image(&s) != manual })
	w.equal("new members", len(fresh), 2)
	w.runPod(fresh[0].Name)
	w.members(3)
	w.settle()
	w.members(3)
	w.runPod(fresh[1].Name)
	for _, member := range w.warm(2) {
		w.equal("image", image(&member), manual)
	}
}
