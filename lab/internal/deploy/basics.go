// Package deploy installs software in a running lab: stand-in images and DNS, then Paddock's images and chart.
package deploy

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
	"github.com/paddock-sandbox/paddock/lab/internal/standin"
)

// waitTimeout allows for a machine that is busy with other work.
const waitTimeout = "10m"

// Basics makes the lab an ordinary empty cluster, with DNS and a few images to run.
func Basics(ctx context.Context, lab *instance.Lab, archives []standin.Archive) error {
	if err := StandIns(ctx, lab, archives); err != nil {
		return err
	}
	if err := run.Quiet(lab.Tool(ctx, "kubectl", "apply", "--server-side", "--force-conflicts", "--validate=false",
		"--filename", lab.Node.DNSManifest())); err != nil {
		return err
	}
	for _, m := range lab.NativeNodes() {
		// kubectl fails at once while the pod does not exist yet.
		if err := run.Until(ctx, 10*time.Minute, func() error {
			return run.Quiet(lab.Tool(ctx, "kubectl", "wait", "pods", "--namespace=kube-system", "--for=condition=Ready",
				"--selector=k8s-app=kube-dns", "--field-selector=spec.nodeName="+m.Name()))
		}); err != nil {
			return withPods(ctx, lab, err)
		}
	}
	return nil
}

// StandIns gives every node the images that it lacks.
func StandIns(ctx context.Context, lab *instance.Lab, archives []standin.Archive) error {
	for _, m := range lab.NativeNodes() {
		for _, archive := range archives {
			if err := loadOnce(ctx, lab, m, archive); err != nil {
				return err
			}
		}
	}
	return pushStandIns(ctx, lab, archives)
}

func loadOnce(ctx context.Context, lab *instance.Lab, m *instance.Machine, archive standin.Archive) error {
	receipt := filepath.Join(m.Node.Dir(), "loaded-"+cache.Key(archive.Name))
	if loaded, _ := os.ReadFile(receipt); string(loaded) == archive.Path {
		return nil
	}
	run.Progress("loading %s on %s", archive.Name, m.Name())
	file, err := os.Open(archive.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := load(ctx, lab, m, archive.Name, file); err != nil {
		return err
	}
	return os.WriteFile(receipt, []byte(archive.Path), 0o644)
}

// load imports an image archive into a node's containerd. The image is also registered under its digest, as it would be
// after a pull, because that name becomes the imageID in a container's status.
func load(ctx context.Context, lab *instance.Lab, m *instance.Machine, reference string, archive io.Reader) error {
	repository, _, _ := strings.Cut(reference, ":")
	_, err := images(ctx, lab, m, archive, "import", "--local", "--digests", "--base-name", repository, "-")
	return err
}

// images runs `ctr images` on a node, in the containerd namespace that the kubelet uses.
func images(ctx context.Context, lab *instance.Lab, m *instance.Machine, stdin io.Reader, args ...string) (string, error) {
	cmd := lab.Inside(ctx, m, append([]string{"ctr", "--namespace=k8s.io", "images"}, args...)...)
	cmd.Stdin = stdin
	return run.Output(cmd)
}
