//go:build !linux

package diskguard

import "errors"

func hollow(string, inode) (int64, error) { return 0, errors.ErrUnsupported }
