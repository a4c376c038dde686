package guest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"os"

	"github.com/paddock-sandbox/paddock/internal/runtime/fencecheck"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// egressFlag adds --egress, which fills in check.
func egressFlag(flags *flag.FlagSet, check *fencecheck.Check) {
	flags.Func("egress", "IP address of egress's Service", func(text string) error {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return errors.New("it must be the IP address of egress's Service, with no port")
		}
		*check = fencecheck.New(address, os.Getenv(egresswire.EnvPodUID))
		if check.PodUID == "" {
			return fmt.Errorf("it needs the pod's UID in %s", egresswire.EnvPodUID)
		}
		return nil
	})
}

func parseFenceFlags(args []string) (fencecheck.Check, error) {
	var check fencecheck.Check
	flags := flag.NewFlagSet("fence", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	egressFlag(flags, &check)
	if err := flags.Parse(args); err != nil {
		return check, err
	}
	if !check.Egress.IsValid() || flags.NArg() > 0 {
		return check, errors.New("fence takes --egress and nothing else")
	}
	return check, nil
}

// awaitFence returns 0 only if the fence holds, since that lets the pod's other containers start.
func awaitFence(ctx context.Context, check fencecheck.Check) int {
	switch err := check.Await(ctx, fencecheck.Timeout); {
	case ctx.Err() != nil:
		return exitFailure
	case err != nil:
		// Plain text, because it becomes the message of the sandbox's condition.
		fmt.Fprintf(os.Stderr, "The fence check failed, so nothing was run: %v.\n", err)
		return egresswire.ExitCheckFailed
	}
	return 0
}
