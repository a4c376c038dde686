package guest

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/paddock-sandbox/paddock/guest/internal/kernels"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// warmKernel starts the kernel that the template asks for. A new sandbox waits for it, so that Ready means the kernel
// is up.
//
// A kernel that fails to start is fatal only in a sandbox that is known to be new. In any other, the user's own
// packages may be the cause, and the user needs the guest to repair them or to get their files out.
func (s *sandbox) warmKernel(service *kernels.Service) error {
	language := os.Getenv(guestwire.EnvWarmKernel)
	warmOrLog := func() {
		if err := service.Warm(language); err != nil {
			slog.Error("cannot start the warm kernel", "error", err)
		}
	}
	switch {
	case language == "":
	case service.Resumed() || s.opts.awaitFiles || s.keeper.Frozen() != nil:
		go warmOrLog()
	case s.opts.stateDir == "":
		warmOrLog()
	default:
		if err := service.Warm(language); err != nil {
			return fmt.Errorf("%s is set, but %w", guestwire.EnvWarmKernel, err)
		}
	}
	return nil
}

// unusedKernels returns the first process of each kernel that has run no code.
func (s *sandbox) unusedKernels() []int {
	if service := s.kernels.Load(); service != nil {
		return service.Unused()
	}
	return nil
}
