package auth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// These tests need a clock that stands still, so the API server is a fake.
// The router's own tests use a real one.

func acceptingOnly(good map[string]bool) (*fake.Clientset, func(token, source string) routerwire.Code) {
	cluster := fake.NewSimpleClientset()
	cluster.PrependReactor("create", "tokenreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authenticationv1.TokenReview)
		review.Status.Authenticated = good[review.Spec.Token]
		return true, review, nil
	})
	authenticator := New(cluster, nil, nil, nil)
	return cluster, func(token, source string) routerwire.Code {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = source + ":1"
		r.Header.Set("Authorization", "Bearer "+token)
		_, err := authenticator.Authenticate(r, "n")
		if refusal, ok := errors.AsType[*routerwire.Error](err); ok {
			return refusal.Code
		}
		if err != nil {
			return routerwire.CodeInternal
		}
		return ""
	}
}

func TestAFloodOfBadTokensLocksOutNoKnownCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, try := acceptingOnly(map[string]bool{"known": true, "new": true})
		try("known", "192.0.2.1")
		time.Sleep(2 * grantLifetime)
		var last routerwire.Code
		for i := range 2000 {
			last = try(strconv.Itoa(i), "192.0.2.1")
		}
		if reviews := len(cluster.Actions()); last != routerwire.CodeTooManyRequests || reviews > 201 {
			t.Errorf("the flood caused %d reviews and ended in %q", reviews, last)
		}
		if code := try("known", "192.0.2.1"); code != "" {
			t.Errorf("a known caller at the flood's address got %s", code)
		}
		if code := try("new", "192.0.2.2"); code != "" {
			t.Errorf("a new caller elsewhere got %s", code)
		}
	})
}

func TestARevokedTokenStopsWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		good := map[string]bool{"token": true}
		_, try := acceptingOnly(good)
		try("token", "192.0.2.1")
		clear(good)
		if code := try("token", "192.0.2.1"); code != "" {
			t.Errorf("the review was not cached: %s", code)
		}
		time.Sleep(grantLifetime)
		if code := try("token", "192.0.2.1"); code != routerwire.CodeUnauthenticated {
			t.Errorf("got %q", code)
		}
	})
}

func TestANamespacesServiceAccountsShareOneBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fake.NewSimpleClientset()
		cluster.PrependReactor("create", "subjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return true, action.(clienttesting.CreateAction).GetObject(), nil
		})
		roles := newRBAC(cluster)
		for i := range 600 {
			_, _ = roles.user(identity{Name: ServiceAccountUser("n", strconv.Itoa(i))}, ViaToken).Authorize(t.Context(), Target{})
		}
		if reviews := len(cluster.Actions()); reviews != 1000 {
			t.Errorf("%d reviews", reviews)
		}
	})
}
