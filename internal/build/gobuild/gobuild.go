// Package gobuild runs `go build` with the same flags for every program in this repository, so that they all share one
// build cache.
package gobuild

import (
	"context"
	"os/exec"
	"slices"
)

// NoDebugInfo saves about a tenth of the compiler's time.
const NoDebugInfo = "-dwarf=false"

// flags must match the Makefile's GOFLAGS. They keep file paths and the commit out of a binary, so that it depends only
// on its source.
var flags = []string{"build", "-trimpath", "-buildvcs=false", "-gcflags=all=" + NoDebugInfo}

// Command prepares a static build in the module at dir.
func Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", slices.Concat(flags, args)...)
	cmd.Dir = dir
	// A higher GOGC cuts the compiler's time by about another seventh. GOMEMLIMIT keeps the extra memory within what a
	// small machine has.
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOGC=400", "GOMEMLIMIT=1500MiB")
	return cmd
}
