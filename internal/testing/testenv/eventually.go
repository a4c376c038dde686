package testenv

import (
	"testing"
	"time"
)

// patience is long because tests may share a slow machine. It is not meant to check how fast something is.
const patience = 90 * time.Second

// Eventually fails the test with check's last error unless check passes in time.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still not true after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}
