package cache

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestConcurrentRunsFillOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "entry")
	var fills atomic.Int32
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			if err := Fill(dir, func() error { fills.Add(1); return os.Mkdir(dir, 0o755) }); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if fills.Load() != 1 {
		t.Errorf("filled %d times", fills.Load())
	}
}

func TestAFailedFillIsRedoneFromNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "entry")
	failure := errors.New("interrupted")
	if err := Fill(dir, func() error { return errors.Join(os.Mkdir(dir, 0o755), failure) }); !errors.Is(err, failure) || Filled(dir) {
		t.Fatalf("got %v, filled: %t", err, Filled(dir))
	}
	if err := Fill(dir, func() error { return os.Mkdir(dir, 0o755) }); err != nil || !Filled(dir) {
		t.Fatalf("got %v, filled: %t", err, Filled(dir))
	}
}
