package secrets

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

func TestAValueOutlastsAnOutageAndNotARefusal(t *testing.T) {
	down, forbidden := errors.New("connection refused"), apierrors.NewForbidden(corev1.Resource("secrets"), "key", errors.New("no binding"))
	synctest.Test(t, func(t *testing.T) {
		var failure error
		store := New(func(context.Context, string, string) (*corev1.Secret, error) {
			return &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.AnnotationSecretHosts: "a.test"}},
				Data:       map[string][]byte{"value": []byte("the-value")},
			}, failure
		})
		for i, step := range []struct {
			after   time.Duration
			failure error
			want    string
		}{
			{0, down, "gives no answer"},
			{Fresh, nil, "the-value"},
			{Fresh / 2, forbidden, "the-value"},
			{Fresh, forbidden, "does not let egress read"},
			{Fresh, down, "does not let egress read"},
			{Fresh, nil, "the-value"},
			{outage - Fresh, down, "the-value"},
			{2 * Fresh, down, "gives no answer"},
		} {
			time.Sleep(step.after)
			failure = step.failure
			var got string
			if secret, err := store.Get(t.Context(), "team", "key"); err != nil {
				got = err.Error()
			} else {
				got = secret.Value
			}
			if !strings.Contains(got, step.want) {
				t.Errorf("step %d: got %q, want %q", i, got, step.want)
			}
		}
	})
}
