package memo

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

var errNo = errors.New("no")

// loader counts its loads and takes a millisecond over each.
type loader struct {
	loads    int
	known    bool
	lifetime time.Duration
	err      error
}

func (l *loader) load(ctx context.Context, known bool) (int, time.Duration, error) {
	l.loads++
	l.known = known
	time.Sleep(time.Millisecond)
	return l.loads, l.lifetime, errors.Join(l.err, ctx.Err())
}

func TestOneLoadServesEveryoneEvenIfTheFirstCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, l := NewCache[int](4), &loader{lifetime: time.Minute}
		gone, leave := context.WithCancel(t.Context())
		leave()
		_, _ = cache.Get(gone, "k", l.load)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				if got, err := cache.Get(t.Context(), "k", l.load); got != 1 || err != nil {
					t.Errorf("got %d, %v", got, err)
				}
			})
		}
		callers.Wait()
	})
}

func TestAnswersAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, l := NewCache[int](4), &loader{}
		for i, step := range []struct {
			wait, lifetime time.Duration
			err            error
			loads          int
			known          bool
		}{
			{0, time.Minute, nil, 1, false},
			{time.Second, time.Minute, nil, 1, false},
			{time.Minute, 0, errNo, 2, true},          // An old value is not served through a failure,
			{0, time.Second, errNo, 3, true},          // which is not remembered.
			{0, time.Second, errNo, 3, true},          // A refusal is,
			{time.Second, time.Minute, nil, 4, false}, // and makes the key a stranger.
		} {
			time.Sleep(step.wait)
			l.lifetime, l.err = step.lifetime, step.err
			_, err := cache.Get(t.Context(), "k", l.load)
			if !errors.Is(err, step.err) || l.loads != step.loads || l.known != step.known {
				t.Fatalf("step %d: got %v with %+v", i, err, l)
			}
		}
	})
}

func TestAnOldValueStandsInThroughAnOutage(t *testing.T) {
	limited := routerwire.Errorf(routerwire.CodeTooManyRequests, "slow down")
	for name, c := range map[string]struct {
		maxIdle, pause, lifetime time.Duration
		err                      error
		servedFor                time.Duration
	}{
		"for the grace":           {Grace, 45 * time.Second, 0, errNo, 585 * time.Second},
		"while it is in use":      {time.Minute, 45 * time.Second, 0, errNo, 585 * time.Second},
		"not after a long pause":  {time.Minute, 2 * time.Minute, 0, errNo, 0},
		"not after a refusal":     {Grace, 45 * time.Second, time.Second, errNo, 0},
		"not past our rate limit": {Grace, 45 * time.Second, 0, limited, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			cache, l := NewLastingCache[int](4, c.maxIdle), &loader{lifetime: time.Second}
			_, _ = cache.Get(t.Context(), "k", l.load)
			l.lifetime, l.err = c.lifetime, c.err
			var servedFor time.Duration
			for age := c.pause; age < 2*Grace; age += c.pause {
				time.Sleep(c.pause)
				if _, err := cache.Get(t.Context(), "k", l.load); err == nil {
					servedFor = age
				}
			}
			if servedFor != c.servedFor {
				t.Errorf("%s: served for %s, want %s", name, servedFor, c.servedFor)
			}
		})
	}
}

func TestOnlyTheFirstCallerWaitsForAServerThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := NewLastingCache[int](4, Grace)
		_, _ = cache.Get(t.Context(), "k", (&loader{}).load)
		hang := func(ctx context.Context, _ bool) (int, time.Duration, error) {
			<-ctx.Done()
			return 0, 0, ctx.Err()
		}
		var waited time.Duration
		for range 9 {
			began := time.Now()
			if got, err := cache.Get(t.Context(), "k", hang); got != 1 || err != nil {
				t.Errorf("got %d, %v", got, err)
			}
			waited += time.Since(began)
			time.Sleep(3 * time.Second)
		}
		if time.Sleep(LoadTimeout); waited != patience {
			t.Errorf("callers waited %s in all", waited)
		}
	})
}

func TestRefusalsAreBoundedAndEvictNoValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := NewCache[int](4)
		good, bad := &loader{lifetime: time.Minute}, &loader{lifetime: time.Minute, err: errNo}
		_, _ = cache.Get(t.Context(), "good", good.load)
		for i := range 100 {
			_, _ = cache.Get(t.Context(), strconv.Itoa(i), bad.load)
		}
		if got, _ := cache.Get(t.Context(), "good", good.load); got != 1 || cache.refusals.Len() != 4 {
			t.Errorf("%d loads of the good key, %d refusals kept", got, cache.refusals.Len())
		}
	})
}

func TestLimiterSharesItsTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := NewLimiter(1, 30)
		for party, want := range []int{30, 30, 30, 30, 30, reserveBurst, reserveBurst} {
			allowed := 0
			for range 100 {
				if limiter.Allow(strconv.Itoa(party)) {
					allowed++
				}
			}
			if allowed != want {
				t.Errorf("party %d got %d, want %d", party, allowed, want)
			}
		}
	})
}

func TestManyModestPartiesPassTheTotalUpToACeiling(t *testing.T) {
	for parties, wantRefusals := range map[int]bool{2000: false, 4000: true} {
		synctest.Test(t, func(t *testing.T) {
			limiter, refused := NewLimiter(20, 100), false
			for range 5 {
				for party := range parties {
					refused = !limiter.Allow(strconv.Itoa(party)) || refused
				}
				time.Sleep(2 * time.Second)
			}
			if refused != wantRefusals {
				t.Errorf("%d parties: refused is %v", parties, refused)
			}
		})
	}
}
