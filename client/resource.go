package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

const (
	defaultWait   = 3 * time.Minute
	deleteTimeout = 30 * time.Second
	createGrace   = 5 * time.Second
)

type object interface {
	runtime.Object
	metav1.Object
}

// resource is one kind in the Kubernetes API. Noun is what errors call it.
type resource[T object] struct {
	kube         rest.Interface
	plural, noun string
}

func (r resource[T]) request(method, namespace string) *rest.Request {
	return r.kube.Verb(method).NamespaceIfScoped(namespace, namespace != "").Resource(r.plural)
}

func (r resource[T]) get(ctx context.Context, namespace, name string) (T, error) {
	result := r.request(http.MethodGet, namespace).Name(name).Do(ctx)
	decoded, err := result.Get()
	found, ok := decoded.(T)
	if err == nil && !ok {
		err = fmt.Errorf("the API server sent a %T for the %s", decoded, r.noun)
	}
	return found, err
}

// list takes an empty selector for everything.
func (r resource[T]) list(ctx context.Context, namespace, selector string, into runtime.Object) error {
	return r.request(http.MethodGet, namespace).Param("labelSelector", selector).Do(ctx).Into(into)
}

// create keeps waiting for a few seconds after ctx ends. Otherwise a create that is still in flight could reach the
// API server after the delete that was meant to undo it.
func (r resource[T]) create(ctx context.Context, created T) error {
	lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(createGrace, cancel) })()

	err := r.request(http.MethodPost, created.GetNamespace()).Body(created).Do(lenient).Into(created)
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("the API server did not answer: %w", ctx.Err())
	}
	return err
}

func (r resource[T]) patch(ctx context.Context, namespace, name, patch string, subresource ...string) error {
	return r.request(http.MethodPatch, namespace).Name(name).SubResource(subresource...).
		SetHeader("Content-Type", string(types.MergePatchType)).Body([]byte(patch)).Do(ctx).Error()
}

// delete works even if ctx has ended, and succeeds if the object is already gone. The UID may be empty.
func (r resource[T]) delete(ctx context.Context, namespace, name string, uid types.UID) error {
	options := []byte("{}")
	if uid != "" {
		options = fmt.Appendf(nil, `{"preconditions":{"uid":%q}}`, uid)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
	defer cancel()
	err := retry(ctx, mayHaveSucceeded, func() error {
		return r.request(http.MethodDelete, namespace).Name(name).SetHeader("Content-Type", "application/json").Body(options).Do(ctx).Error()
	})
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("delete the %s: %w", r.noun, err)
	} else if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete the %s (try `kubectl -n %s delete %s %s`): %w", r.noun, namespace, r.plural, name, err)
	}
	return nil
}

// follow watches one object, and calls observe on each change after the given resourceVersion, until observe is done
// or fails. With an empty version, the first call has the object as it is now. A broken watch is opened again.
func (r resource[T]) follow(ctx context.Context, namespace, name, version string, observe func(T) (done bool, err error)) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		// A watch that starts without a version sends no event for an object that is already deleted, so check for that.
		if version == "" {
			if _, err := r.get(ctx, namespace, name); apierrors.IsNotFound(err) {
				return r.deleted()
			}
		}
		if done, err := r.watch(ctx, namespace, name, version, observe); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		version = ""
	}
}

// watch runs one watch for follow. It returns false and no error if the watch broke and should be opened again.
func (r resource[T]) watch(ctx context.Context, namespace, name, version string, observe func(T) (bool, error)) (bool, error) {
	watcher, err := r.request(http.MethodGet, namespace).
		Param("watch", "true").Param("fieldSelector", "metadata.name="+name).Param("resourceVersion", version).
		Watch(ctx)
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return false, err
	}
	if err != nil {
		return false, nil
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		current, ok := event.Object.(T)
		if !ok {
			break
		}
		if event.Type == watch.Deleted || current.GetDeletionTimestamp() != nil {
			return false, r.deleted()
		}
		if done, err := observe(current); done || err != nil {
			return done, err
		}
	}
	return false, nil
}

var errDeleted = errors.New("someone deleted")

func (r resource[T]) deleted() error { return fmt.Errorf("%w the %s", errDeleted, r.noun) }

// annotationPatch sets an annotation, or removes it if value is nil. It names
// the UID, so that it fails on a later object of the same name.
func annotationPatch(uid types.UID, key string, value *string) string {
	metadata := map[string]any{"uid": uid, "annotations": map[string]*string{key: value}}
	patch, _ := json.Marshal(map[string]any{"metadata": metadata}) // Strings cannot fail to encode.
	return string(patch)
}

// isGone reports whether a patch that names a UID failed because no object has that name and UID.
func isGone(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if ok && apierrors.IsInvalid(err) && status.Status().Details != nil {
		return slices.ContainsFunc(status.Status().Details.Causes, func(cause metav1.StatusCause) bool {
			return cause.Field == "metadata.uid"
		})
	}
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}

func withDefaultDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, defaultWait)
}

// mayHaveSucceeded reports whether a write that returned err might still have been stored.
func mayHaveSucceeded(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return !answered || status.Status().Code >= http.StatusInternalServerError
}

// isUnknownKind tells a missing CRD from a missing namespace.
func isUnknownKind(err error) bool {
	return apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
}
