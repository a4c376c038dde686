//go:build !linux

package node

import (
	"errors"
	"os"
	"os/exec"
)

// Command fails: a node needs Linux.
func (c Config) Command(*os.File) (*exec.Cmd, error) { return nil, errors.New("the lab needs Linux") }

// TakeOver does nothing, since Command starts nothing.
func TakeOver() {}
