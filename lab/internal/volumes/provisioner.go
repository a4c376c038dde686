// Package volumes provisions a directory for each claim of the lab's StorageClass.
package volumes

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/kubeapi"
)

// Name is the provisioner that a StorageClass names.
const Name = "lab.paddock.dev/directory"

const (
	claimsPath  = "/api/v1/persistentvolumeclaims"
	volumesPath = "/api/v1/persistentvolumes"

	wantedFrom    = "volume.kubernetes.io/storage-provisioner"
	provisionedBy = "pv.kubernetes.io/provisioned-by"

	// A local volume must have a node affinity.
	anyNode = `{"required":{"nodeSelectorTerms":[{"matchExpressions":[
		{"key":"kubernetes.io/hostname","operator":"Exists"}]}]}}`
)

// Provisioner keeps its volumes in Dir, which every node shares.
type Provisioner struct {
	API *kubeapi.Client
	Dir string
}

// Run serves claims until ctx ends.
func (p Provisioner) Run(ctx context.Context) {
	due := make(chan struct{}, 1)
	wake := func() {
		select {
		case due <- struct{}{}:
		default:
		}
	}
	go p.watch(ctx, claimsPath, wake)
	go p.watch(ctx, volumesPath, wake)
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
		}
		if err := p.sync(ctx); err != nil {
			slog.Error("provisioning volumes", "error", err)
			time.AfterFunc(time.Second, wake)
		}
	}
}

func (p Provisioner) watch(ctx context.Context, path string, wake func()) {
	for ctx.Err() == nil {
		slog.Info("watch ended", "path", path, "reason", p.API.Watch(ctx, path, wake))
		time.Sleep(time.Second)
	}
}

func (p Provisioner) sync(ctx context.Context) error {
	var claims list[claim]
	var volumes list[volume]
	if err := errors.Join(p.API.Get(ctx, claimsPath, &claims), p.API.Get(ctx, volumesPath, &volumes)); err != nil {
		return err
	}
	var failures []error
	exists := map[string]bool{}
	for _, v := range volumes.Items {
		exists[v.Metadata.Name] = true
		if v.abandoned() {
			failures = append(failures, p.remove(ctx, v.Metadata.Name))
		}
	}
	for _, c := range claims.Items {
		if c.waiting() && !exists[c.volumeName()] {
			failures = append(failures, p.create(ctx, c))
		}
	}
	return errors.Join(failures...)
}

func (c claim) volumeName() string { return "pvc-" + c.Metadata.UID }

func (c claim) waiting() bool {
	return c.Metadata.Annotations[wantedFrom] == Name && c.Spec.VolumeName == "" && c.Metadata.DeletionTimestamp == ""
}

func (v volume) abandoned() bool {
	return v.Metadata.Annotations[provisionedBy] == Name && v.Status.Phase == "Released" &&
		v.Spec.ReclaimPolicy == "Delete" && v.Metadata.DeletionTimestamp == ""
}

func (p Provisioner) create(ctx context.Context, c claim) error {
	dir := filepath.Join(p.Dir, c.volumeName())
	// The pod may run as any user, and the umask trims what MkdirAll is given.
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o777)); err != nil {
		return err
	}
	object, err := json.Marshal(volume{
		Metadata: metadata{Name: c.volumeName(), Annotations: map[string]string{provisionedBy: Name}},
		Spec: volumeSpec{
			AccessModes:      c.Spec.AccessModes,
			Capacity:         c.Spec.Resources.Requests,
			ClaimRef:         metadata{Name: c.Metadata.Name, Namespace: c.Metadata.Namespace, UID: c.Metadata.UID},
			ReclaimPolicy:    "Delete",
			StorageClassName: c.Spec.StorageClassName,
			Local:            localSource{Path: dir},
			NodeAffinity:     json.RawMessage(anyNode),
		},
	})
	if err != nil {
		return err
	}
	return p.API.Do(ctx, http.MethodPost, volumesPath, object)
}

func (p Provisioner) remove(ctx context.Context, name string) error {
	if err := os.RemoveAll(filepath.Join(p.Dir, name)); err != nil {
		return err
	}
	return p.API.Do(ctx, http.MethodDelete, volumesPath+"/"+name, nil)
}
