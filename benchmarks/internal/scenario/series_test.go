package scenario

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestFollowIntegratesACountOverTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var count atomic.Int32
		count.Store(2)
		stop := follow("spares", time.Second, func() int { return int(count.Load()) })
		time.Sleep(2500 * time.Millisecond)
		count.Store(4)
		time.Sleep(2 * time.Second)
		series, integral := stop()
		if want := [][2]float64{{0, 2}, {3, 2}, {3, 4}, {4.5, 4}}; !slices.Equal(series.Points, want) || integral != 12 {
			t.Errorf("got %v with the integral %v, want %v and 12", series.Points, integral, want)
		}
	})
}
