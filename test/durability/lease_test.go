package durability_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
)

func TestAbandonedClaimIsDeletedOnlyAfterAWeek(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	b := l.newBox(t, "b")
	leaveFor := func(away time.Duration) {
		left := time.Now().Add(-away).UTC().Format(time.RFC3339)
		l.ns.Kubectl(t, "annotate", "--overwrite", "sandbox/"+b.Name(), api.AnnotationActiveUntil+"="+left)
		l.ns.Kubectl(t, "annotate", "--overwrite", "sandboxclaim/b", api.AnnotationLeaseUntil+"="+left)
	}
	leaveFor(167 * time.Hour)
	b.awaitPhase(t, api.PhaseAsleep)
	b.expectIntact(t)

	b.sleep(t)
	leaveFor(169 * time.Hour)
	eventually(t, func() error {
		if left := l.ns.Kubectl(t, "get", "sandboxclaims,sandboxes,sandboxsnapshots", "--output=name"); left != "" {
			return fmt.Errorf("still there: %s", left)
		}
		return nil
	})
}

// noReviews fails a client's access reviews.
type noReviews struct{ next http.RoundTripper }

var errNoReviews = errors.New("access reviews are down")

func (n noReviews) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.HasSuffix(req.URL.Path, "/selfsubjectaccessreviews") {
		return nil, errNoReviews
	}
	return n.next.RoundTrip(req)
}

func TestLeaseThatCannotBeCheckedIsAnError(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.pool(t, "pool", 0)
	config := rest.CopyConfig(l.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return noReviews{next} })
	sdk, err := client.New(client.Options{Config: config})
	must(t, err)
	defer sdk.Close()
	if _, err := sdk.Claim(bounded(t), client.ClaimOptions{Namespace: string(l.ns), Pool: "pool"}); !errors.Is(err, errNoReviews) {
		t.Errorf("Claim gives %v, want the review's error", err)
	}
	if claims := l.ns.Kubectl(t, "get", "sandboxclaims", "--output=name"); claims != "" {
		t.Errorf("it left %s", claims)
	}
}
