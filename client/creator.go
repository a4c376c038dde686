package client

import (
	"context"
	"strings"
	"sync/atomic"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

// identity finds out which Kubernetes user the client is.
type identity struct {
	reviews resource[*authenticationv1.SelfSubjectReview]
	// username is nil until the API server has answered, and empty if it refused.
	username atomic.Pointer[string]
}

// ask starts to look the user's name up in the background, so that the first claim does not wait for an extra round trip.
// The function that it returns waits for the name. That is empty if the lookup fails, and the claim then goes ahead without it.
func (i *identity) ask(ctx context.Context) func() string {
	if known := i.username.Load(); known != nil {
		return func() string { return *known }
	}
	review, answered := &authenticationv1.SelfSubjectReview{}, make(chan struct{})
	go func() {
		defer close(answered)
		if err := i.reviews.create(ctx, review); err == nil || !mayHaveSucceeded(err) {
			i.username.Store(&review.Status.UserInfo.Username)
		}
	}()
	return func() string {
		<-answered
		return review.Status.UserInfo.Username
	}
}

func setCreator(object *metav1.ObjectMeta, username string) {
	if username != "" {
		metav1.SetMetaDataAnnotation(object, api.AnnotationCreator, username)
	}
}

// create sends an object that names its creator. A credential can be renewed under another name, as an AWS role's
// session is, so after a refusal of the name it asks again.
func (i *identity) create(ctx context.Context, object *metav1.ObjectMeta, send func() error) error {
	err := send()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), api.AnnotationCreator) {
		return err
	}
	i.username.Store(nil)
	delete(object.Annotations, api.AnnotationCreator)
	setCreator(object, i.ask(ctx)())
	return send()
}
