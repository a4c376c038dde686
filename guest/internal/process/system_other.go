//go:build !linux

package process

import (
	"errors"
	"os"
)

func adoptOrphans() {}

func fileInMemory(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func eraseWholeCharacters(*os.File) error { return nil }

func mayChangeUsers() bool { return true }
