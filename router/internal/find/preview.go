package find

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// byPublicID indexes only the Sandboxes whose previews are public.
const byPublicID = "public"

// previewID is what a sandbox's previews have in their host names. It is the ID that E2B's API gives a claim.
func (s *sandbox) previewID() string {
	if s.claim != "" {
		return strings.ReplaceAll(string(s.claim), "-", "")
	}
	return strings.ReplaceAll(string(s.UID), "-", "")
}

func indexPublic(s *sandbox) ([]string, error) {
	if s.public && s.aliasOf == "" && s.DeletionTimestamp == nil {
		return []string{s.previewID()}, nil
	}
	return nil, nil
}

// PreviewID returns the ID in the host names of the sandbox's previews.
func (f *Finder) PreviewID(ctx context.Context, of Identity) (string, error) {
	return of.sandbox.previewID(), f.checkClaim(ctx, of.sandbox)
}

// Public returns the query for the sandbox with a preview ID, if its previews are public. It looks the ID up in the
// cache only, so that guessed IDs cause no reads from the API server.
func (f *Finder) Public(ctx context.Context, id string) (q Query, public bool, err error) {
	for _, s := range f.watched.sandboxes.Indexed(byPublicID, id) {
		switch failure := f.checkClaim(ctx, s); {
		case failure == nil:
			return Query{Namespace: s.Namespace, Name: s.Name, OnlyUID: string(s.UID)}, true, nil
		case !errors.Is(failure, errNoClaim):
			err = failure
		}
	}
	return Query{}, false, err
}

var errNoClaim = routerwire.Errorf(routerwire.CodeNotFound, "the claim that the sandbox names as its owner does not exist")

// checkClaim confirms that a sandbox's claim is in its namespace. Anyone can write another tenant's claim's UID into
// a Sandbox of their own, and would then be served under that tenant's origin.
func (f *Finder) checkClaim(ctx context.Context, s *sandbox) error {
	if s.claim == "" {
		return nil
	}
	if !isName(s.title) {
		return errNoClaim
	}
	key := ownerKey(s.Namespace, s.claim) + "/" + s.title
	_, err := f.claims.Get(ctx, key, func(ctx context.Context, _ bool) (struct{}, time.Duration, error) {
		if !f.reads.Allow(s.Namespace) {
			return struct{}{}, 0, routerwire.Errorf(routerwire.CodeTooManyRequests,
				"too many new previews at once; try again in a second")
		}
		var claim metav1.PartialObjectMetadata
		text, err := f.live.sandboxes.Get().AbsPath("/apis", extensions.GroupVersion.String()).
			Namespace(s.Namespace).Resource("sandboxclaims").Name(s.title).DoRaw(ctx)
		if err != nil && !apierrors.IsNotFound(err) {
			return struct{}{}, 0, fmt.Errorf("read claim %s/%s: %w", s.Namespace, s.title, err)
		}
		// A UID never moves to another namespace, nor comes to exist later, so either answer can be kept for long.
		if err != nil || json.Unmarshal(text, &claim) != nil || claim.UID != s.claim {
			return struct{}{}, time.Hour, errNoClaim
		}
		return struct{}{}, 24 * time.Hour, nil
	})
	return err
}
