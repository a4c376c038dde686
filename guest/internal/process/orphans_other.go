//go:build !linux

package process

func adoptOrphans() {}
