package durability

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// The two programs that exceed the limit stop at twice its size, so they cannot harm a node that enforces no limits.
const (
	limit     = "256Mi"
	memoryHog = "held = [b'x' * 2**20 for _ in range(512)]"
	diskHog   = `import os, time
block = os.urandom(4 << 20)
with open("large", "wb", buffering=0) as file:
    for _ in range(128):
        file.write(block)
        time.sleep(0.02)`
)

var limitCases = slices.Concat(atEachLevel(suite.Case{
	Name:      "out-of-memory-ends-one-command",
	Behaviour: "A command that takes more memory than the sandbox has is killed and told why, and the sandbox keeps its files.",
}, outOfMemory), atEachLevel(suite.Case{
	Name:      "out-of-disk-ends-one-command",
	Behaviour: "A command that writes past the sandbox's storage limit is killed and told why, and the files can still be fetched.",
}, outOfDisk))

// limitedBox returns a sandbox with a limit on the named resource. At every level it has a background job, which must
// survive when the command that exceeds the limit is killed.
func limitedBox(t *suite.T, at level, name corev1.ResourceName) *box {
	b := newBox(t, at, func(c *corev1.Container) { c.Resources.Limits = corev1.ResourceList{name: resource.MustParse(limit)} })
	if b.job == "" {
		b.startJob(t)
	}
	return b
}

func (b *box) expectKilled(t *suite.T, program, reason, words string) {
	result, err := b.Exec(t.Ctx, sdk.Command{Args: []string{"python3", "-S", "-c", program}, Timeout: t.Options.Patience})
	t.Must(err, "hear how the command ended")
	told := result.Reason == reason && strings.Contains(result.Message, words)
	t.Expect(result.ExitCode == 128+int(sdk.SIGKILL) && told, "exit code 137, with the reason "+reason, "%+v", result)
}

func outOfMemory(t *suite.T, at level) {
	b := limitedBox(t, at, corev1.ResourceMemory)
	pod := b.pod(t)
	b.expectKilled(t, memoryHog, guestwire.ReasonOutOfMemory, "out of memory")
	b.expectIntact(t)
	b.expectSamePod(t, pod)
}

func outOfDisk(t *suite.T, at level) {
	b := limitedBox(t, at, corev1.ResourceEphemeralStorage)
	pod := b.pod(t)
	t.Must(b.Upload(t.Ctx, "result", strings.NewReader("42")), "upload a file")
	b.expectKilled(t, diskHog, guestwire.ReasonOutOfDisk, "out of disk")

	var fetched strings.Builder
	t.Must(b.Download(t.Ctx, "result", &fetched), "download a file from the full sandbox")
	suite.Equal(t, "the download", fetched.String(), "42")
	// The kubelet takes minutes to evict a pod that is over its limit, so check the file sizes instead of waiting.
	files, err := b.ReadDir(t.Ctx, ".")
	t.Must(err, "list the work folder")
	allowed := resource.MustParse(limit)
	for _, file := range files {
		t.Expect(file.Size < allowed.Value(), "the writer to be stopped short of "+limit, "%s has %d bytes", file.Name, file.Size)
	}
	b.expectIntact(t)
	fixture.Run(t, b.Sandbox, "sh", "-c", "rm large && head -c 1048576 /dev/zero >small")
	b.expectSamePod(t, pod)
}
