//go:build !linux

package memguard

func takenRAM() int64 { return 0 }

func inMemory(string) bool { return false }
