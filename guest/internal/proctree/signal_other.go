//go:build !linux

package proctree

import (
	"errors"
	"syscall"
)

func signalIf(int, syscall.Signal, func() bool) error { return errors.ErrUnsupported }
