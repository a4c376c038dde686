package pace

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type queueWaker struct {
	*workqueue.Typed[types.NamespacedName]
}

func (q queueWaker) Ring(key types.NamespacedName) { q.Add(key) }

func TestAFloodGetsEveryPassAndHoldsUpNoOtherNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		random, due, running := rand.New(rand.NewPCG(20, 3)), map[types.NamespacedName]time.Time{}, map[string]int{}
		queue := queueWaker{workqueue.NewTyped[types.NamespacedName]()}
		defer queue.ShutDown()
		fair := InTurns(reconcile.Func(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
			mu.Lock()
			since, wanted := due[request.NamespacedName]
			if running[request.Namespace]++; running[request.Namespace] > perNamespace || (wanted && request.Namespace != "flood" && time.Since(since) > 0) {
				t.Errorf("%v waited %v, beside %v", request, time.Since(since), running)
			}
			delete(due, request.NamespacedName)
			mu.Unlock()
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			running[request.Namespace]--
			return reconcile.Result{}, nil
		}), queue)
		for range 4 * perNamespace {
			go func() {
				for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
					_, _ = fair.Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
					queue.Done(key)
				}
			}()
		}
		for i := range 2000 {
			key := types.NamespacedName{Namespace: "flood", Name: fmt.Sprint(random.IntN(300))}
			if i%100 == 99 {
				key = types.NamespacedName{Namespace: "quiet", Name: fmt.Sprint(i)}
			}
			mu.Lock()
			due[key] = time.Now()
			mu.Unlock()
			queue.Add(key)
			time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		if left := fair.(*turns); len(due)+len(left.states)+len(left.namespaces) > 0 {
			t.Errorf("%d objects never had their pass; %v and %v are left over", len(due), left.states, left.namespaces)
		}
	})
}
