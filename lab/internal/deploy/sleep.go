package deploy

import (
	"context"
	"crypto/rand"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/build/gobuild"
	"github.com/paddock-sandbox/paddock/internal/build/image"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

const storeSecret = "paddock-store"

// Wrapper installs the runsc wrapper from source on each node that lacks it, and labels the nodes for memory sleep. The
// lab's nodes start every gVisor pod through the wrapper, so it must be there before Paddock is installed. After that
// the release keeps the wrapper up to date, as on any cluster.
func Wrapper(ctx context.Context, lab *instance.Lab, source string) error {
	program := filepath.Join(lab.BuildDir(), "paddock-wrapper")
	for _, m := range lab.NativeNodes() {
		commands := []*exec.Cmd{
			lab.Tool(ctx, "kubectl", "label", "--overwrite", "node", m.Name(), api.LabelMemorySleep+"=true"),
		}
		if run.Quiet(lab.Inside(ctx, m, "test", "-x", "/var/lib/paddock/bin/paddock-wrapper")) != nil {
			build := gobuild.Command(ctx, source, "-o", program, image.Package("wrapper"))
			commands = slices.Insert(commands, 0, build, lab.Inside(ctx, m, program, "paddock-install", "/var/lib/paddock"))
		}
		for _, cmd := range commands {
			if err := run.Quiet(cmd); err != nil {
				return err
			}
		}
	}
	return nil
}

// sleepValues returns the chart values that turn memory sleep on, and makes the Secret that they name.
func sleepValues(ctx context.Context, lab *instance.Lab) ([]string, error) {
	runsc, err := filepath.EvalSymlinks(filepath.Join(lab.Node.Programs, "runsc"))
	if err != nil {
		return nil, err
	}
	values := []string{"global.sleep.memory=true", "node.runscDir=" + filepath.Dir(runsc), "node.snapshots.minFreePercent=0"}
	if lab.NoStore || !lab.Node.HasStore() {
		return values, nil
	}
	if err := createInRelease(ctx, lab, "secret", "generic", storeSecret, "--from-literal=accessKey="+node.StoreAccessKey,
		"--from-literal=secretKey="+node.StoreSecretKey, "--from-literal=encryptionKeys="+rand.Text()+rand.Text()); err != nil {
		return nil, err
	}
	const store = "node.snapshots.store."
	return append(values, store+"endpoint="+node.StoreEndpoint, store+"bucket="+node.StoreBucket, store+"secretName="+storeSecret), nil
}
