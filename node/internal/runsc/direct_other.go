//go:build !linux

package runsc

const directIO = 0
