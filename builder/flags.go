package builder

import (
	"errors"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock-sandbox/paddock/builder/internal/job"
)

type options struct {
	namespace, listen, healthListen string
	registry, caFile                string
	baseRegistries                  []string
	concurrent                      int
	maxUpload                       int64
	limits                          job.Limits
}

func parseFlags(args []string) (options, error) {
	var o options
	size := func(text string) *resource.QuantityValue {
		return &resource.QuantityValue{Quantity: resource.MustParse(text)}
	}
	cpu, memory, disk, upload := size("8"), size("16Gi"), size("10Gi"), size("1Gi")
	flags := pflag.NewFlagSet("paddock-builder", pflag.ContinueOnError)
	flags.StringVar(&o.namespace, "namespace", "agent-sandbox-system", "namespace of the release")
	flags.StringVar(&o.listen, "listen", ":8080", "address for the router's uploads")
	flags.StringVar(&o.healthListen, "health-listen", ":8081", "address of /healthz and /readyz")
	flags.StringVar(&o.registry, "registry", "", "HOST/PATH under which each namespace gets a repository; the credential is read from $DOCKER_CONFIG")
	flags.StringSliceVar(&o.baseRegistries, "base-registries", nil, "other hosts that builds may take their first image from")
	flags.StringVar(&o.caFile, "ca-file", "", "file with private authorities of registries")
	flags.IntVar(&o.concurrent, "concurrent", 8, "builds that run at once")
	flags.DurationVar(&o.limits.Time, "max-time", time.Hour, "longest that a build may run")
	flags.Var(cpu, "max-cpu", "highest processor limit that a build may ask for")
	flags.Var(memory, "max-memory", "highest memory limit that a build may ask for")
	flags.Var(disk, "max-disk", "most that a build's steps may write")
	flags.Var(upload, "max-upload", "largest archive of files to copy")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.limits.CPU, o.limits.Memory, o.limits.Disk, o.maxUpload = cpu.Quantity, memory.Quantity, disk.Quantity, upload.Value()
	if o.concurrent < 1 || o.limits.Time < time.Second || min(cpu.Sign(), memory.Sign(), disk.Sign(), upload.Sign()) < 1 {
		return o, errors.New("--concurrent and the limits must be above zero")
	}
	return o, nil
}
