package e2b

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// labelSandboxID on a snapshot names the sandbox that it was taken of, which may be gone by now.
const labelSandboxID = api.PaddockPrefix + "e2b-sandbox"

type snapshotInfo struct {
	SnapshotID string   `json:"snapshotID"`
	Names      []string `json:"names"`
}

func infoOf(snapshot *v1alpha1.SandboxSnapshot) snapshotInfo {
	return snapshotInfo{snapshot.Name, []string{snapshot.Name}}
}

func (a *API) createSnapshot(c *call) error {
	var request struct{ Name string }
	s, err := a.findWith(c, &request)
	if err != nil {
		return err
	}
	if request.Name != "" {
		if len(validation.IsDNS1123Label(request.Name)) > 0 {
			return badRequest("a snapshot's name must be up to 63 lower-case letters, digits and hyphens")
		}
		from, err := a.resolve(c.Context(), s.Namespace, request.Name)
		if request.Name == baseTemplate || (err == nil && from.snapshot == "") {
			return refusal(http.StatusConflict, "%s is a template's name; choose another", request.Name)
		}
	}
	have, err := a.snapshots(c.Context(), s.Namespace, kubeclient.MatchingLabels{api.LabelKey: c.key.Name})
	if err != nil {
		return err
	}
	if len(have) >= int(c.key.Spec.MaxSandboxes) {
		return refusal(http.StatusTooManyRequests,
			"the API key %s has its limit of %d snapshots; delete some, or raise its maxSandboxes",
			c.key.Name, c.key.Spec.MaxSandboxes)
	}
	snapshot := newSnapshot(s, c.key, request.Name)
	snapshot.Labels[labelSandboxID] = s.id()
	if err := a.save(c.Context(), s, snapshot); err != nil {
		return err
	}
	return c.reply(http.StatusCreated, infoOf(snapshot))
}

func newSnapshot(s *sandbox, key *v1alpha1.SandboxKey, name string) *v1alpha1.SandboxSnapshot {
	return &v1alpha1.SandboxSnapshot{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.Namespace, Name: cmp.Or(name, "snapshot-"+strings.ToLower(rand.Text()[:16])),
			Labels: map[string]string{api.LabelKey: key.Name},
		},
		Spec: v1alpha1.SandboxSnapshotSpec{SandboxName: s.Status.Sandbox.Name},
	}
}

// save creates a snapshot and waits until it is whole. It leaves none behind if it fails.
func (a *API) save(ctx context.Context, s *sandbox, snapshot *v1alpha1.SandboxSnapshot) error {
	if s.paused() {
		return errPaused
	}
	// Only a sandbox that runs can be saved, and any request wakes one.
	if err := a.askGuest(ctx, s, http.MethodGet, guestwire.ProcessesPath, nil, nil); err != nil {
		return err
	}
	if _, err := a.claims.await(ctx, s.SandboxClaim, isRunning); err != nil {
		return err
	}
	if err := a.kube.Create(ctx, snapshot); apierrors.IsAlreadyExists(err) {
		return refusal(http.StatusConflict, "there is a snapshot named %s; delete it, or choose another name", snapshot.Name)
	} else if err != nil {
		return err
	}
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		if err := a.kube.Get(ctx, kubeclient.ObjectKeyFromObject(snapshot), snapshot); err != nil {
			return false, err
		}
		ready := sandboxstate.Condition(snapshot.Status.Conditions, api.ConditionReady)
		if ready.Status == metav1.ConditionFalse {
			return false, refusal(http.StatusInternalServerError, "the sandbox could not be saved, and runs on: %s", ready.Message)
		}
		return ready.Status == metav1.ConditionTrue, nil
	})
	if err != nil {
		_ = a.remove(ctx, snapshot) // The first error is the one that explains.
	}
	return err
}

func isRunning(claim *extensions.SandboxClaim) (bool, error) {
	if isPaused(claim) {
		return false, errPaused
	}
	return api.PhaseOf(claim.Status.Conditions) == api.PhaseRunning, nil
}

// snapshots returns those that callers have asked for, and not those that forks start from.
func (a *API) snapshots(
	ctx context.Context, namespace string, labels kubeclient.MatchingLabels,
) ([]v1alpha1.SandboxSnapshot, error) {
	var list v1alpha1.SandboxSnapshotList
	err := a.kube.List(ctx, &list, kubeclient.InNamespace(namespace), labels, kubeclient.HasLabels{api.LabelKey, labelSandboxID})
	return slices.DeleteFunc(list.Items, func(s v1alpha1.SandboxSnapshot) bool { return s.DeletionTimestamp != nil }), err
}

// snapshotNamed returns nil if there is none that keys may use.
func (a *API) snapshotNamed(ctx context.Context, namespace, name string) (*v1alpha1.SandboxSnapshot, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return nil, nil
	}
	var snapshot v1alpha1.SandboxSnapshot
	err := a.kube.Get(ctx, kubeclient.ObjectKey{Namespace: namespace, Name: name}, &snapshot)
	if err != nil || snapshot.Labels[api.LabelKey] == "" || snapshot.DeletionTimestamp != nil {
		return nil, kubeclient.IgnoreNotFound(err)
	}
	return &snapshot, nil
}

func sourceOf(snapshot *v1alpha1.SandboxSnapshot) (source, error) {
	origin := snapshot.Status.Origin.Fork
	if origin == nil || sandboxstate.Condition(snapshot.Status.Conditions, api.ConditionReady).Status != metav1.ConditionTrue {
		return source{}, refusal(http.StatusConflict, "the snapshot %s has not been saved", snapshot.Name)
	}
	return source{
		template: origin.Annotations[api.AnnotationTemplate], snapshot: snapshot.Name,
		size: sizeOf(&origin.PodTemplate.Spec),
	}, nil
}

func (a *API) listSnapshots(c *call) error {
	q := query{values: c.URL.Query()}
	page, id, name := q.page(), q.values.Get("sandboxID"), q.values.Get("name")
	if q.err != nil {
		return q.err
	}
	found, err := a.snapshots(c.Context(), c.key.Namespace, nil)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(s v1alpha1.SandboxSnapshot) bool {
		return (id != "" && s.Labels[labelSandboxID] != id) || (name != "" && s.Name != name)
	})
	found, next := cut(found, page, func(s v1alpha1.SandboxSnapshot) string { return position(s.CreationTimestamp.Time, s.Name) })
	infos := make([]snapshotInfo, len(found))
	for i := range found {
		infos[i] = infoOf(&found[i])
	}
	return c.replyPage(infos, next)
}

func (a *API) deleteSnapshot(c *call) error {
	snapshot, err := a.snapshotNamed(c.Context(), c.key.Namespace, c.PathValue("id"))
	if err == nil && snapshot == nil {
		return refusal(http.StatusNotFound, "no snapshot, and no template that a key has built, has that name")
	} else if err == nil {
		err = a.remove(c.Context(), snapshot)
	}
	if err != nil {
		return err
	}
	return c.reply(http.StatusNoContent, nil)
}
