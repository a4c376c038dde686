package e2b

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
	"github.com/paddock-sandbox/paddock/internal/kube/volumestore"
)

type volumeInfo struct {
	VolumeID string `json:"volumeID"`
	Name     string `json:"name"`
	// Token and Domain are left out of lists. Without a domain, E2B's SDKs would send the token to E2B.
	Token  string `json:"token,omitempty"`
	Domain string `json:"domain,omitempty"`
}

// volumeID has a part of the UID, so that a token does not open a later volume of the same name.
func volumeID(volume *corev1.PersistentVolumeClaim) string {
	return volume.Name + "." + string(volume.UID)[:8]
}

// findVolume takes an ID or a name.
func (a *API) findVolume(c *call) (*corev1.PersistentVolumeClaim, error) {
	id := c.PathValue("id")
	name, _, _ := strings.Cut(id, ".")
	volume, err := volumestore.Get(c.Context(), a.kube, c.key.Namespace, name)
	if errors.Is(err, volumestore.ErrMissing) || (err == nil && id != name && id != volumeID(volume)) {
		return nil, refusal(http.StatusNotFound, "the volume %.100q was not found", id)
	}
	return volume, err
}

func (a *API) replyWithVolume(c *call, status int, volume *corev1.PersistentVolumeClaim) error {
	secret, err := a.issuer.LastingSecret(c.Context())
	if err != nil {
		return err
	}
	id := volumeID(volume)
	return c.reply(status, volumeInfo{
		id, volume.Name, volumeToken.of(secret, c.key, id), cmp.Or(string(a.previewDomain), noPreviews),
	})
}

func (a *API) createVolume(c *call) error {
	var request struct{ Name string }
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := volumes.CheckName(request.Name); err != nil {
		return badRequest("%v", err)
	}
	var have corev1.PersistentVolumeClaimList
	err := a.kube.List(c.Context(), &have, kubeclient.InNamespace(c.key.Namespace),
		kubeclient.MatchingLabels{api.LabelKey: c.key.Name})
	if err != nil {
		return err
	}
	if len(have.Items) >= int(c.key.Spec.MaxSandboxes) {
		return refusal(http.StatusTooManyRequests,
			"the API key %s has its limit of %d volumes; destroy some, or raise its maxSandboxes",
			c.key.Name, c.key.Spec.MaxSandboxes)
	}
	volume := volumestore.New(c.key.Namespace, request.Name, a.settings.Volumes)
	volume.Labels[api.LabelKey] = c.key.Name
	if err := a.kube.Create(c.Context(), volume); apierrors.IsAlreadyExists(err) {
		return refusal(http.StatusConflict, "the name %s is taken; connect to that volume, or choose another name", volume.Name)
	} else if err != nil {
		return err
	}
	return a.replyWithVolume(c, http.StatusCreated, volume)
}

func (a *API) getVolume(c *call) error {
	volume, err := a.findVolume(c)
	if err != nil {
		return err
	}
	return a.replyWithVolume(c, http.StatusOK, volume)
}

func (a *API) listVolumes(c *call) error {
	found, err := volumestore.List(c.Context(), a.kube, c.key.Namespace)
	if err != nil {
		return err
	}
	infos := make([]volumeInfo, len(found))
	for i := range found {
		infos[i] = volumeInfo{VolumeID: volumeID(&found[i]), Name: found[i].Name}
	}
	return c.reply(http.StatusOK, infos)
}

func (a *API) destroyVolume(c *call) error {
	volume, err := a.findVolume(c)
	if err != nil {
		return err
	}
	if volume.Labels[api.LabelKey] == "" {
		return refusal(http.StatusForbidden,
			"the volume %s was not made with an API key; delete it with `paddock volume delete`", volume.Name)
	}
	if err := volumestore.Delete(c.Context(), a.kube, volume); errors.Is(err, volumestore.ErrInUse) {
		return refusal(http.StatusConflict, "%v", err)
	} else if err != nil {
		return err
	}
	helper := &extensions.SandboxClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: volume.Namespace, Name: volumestore.HelperName(volume)},
	}
	_ = a.kube.Delete(c.Context(), helper) // There may be none, and one that stays expires within a minute.
	return c.reply(http.StatusNoContent, nil)
}
