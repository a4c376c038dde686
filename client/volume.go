package client

import "github.com/paddock-sandbox/paddock/internal/kube/volumes"

// VolumeMount puts a volume, which `paddock volume create` has made and which outlives sandboxes, into a sandbox.
type VolumeMount struct {
	// Name is the volume's. Path is an absolute one in the sandbox.
	Name, Path string
	// ReadOnly keeps the sandbox from changing the volume. Only then can the sandbox be forked.
	ReadOnly bool
}

func encodeMounts(given []VolumeMount) (string, error) {
	mounts := make([]volumes.Mount, len(given))
	for i, mount := range given {
		mounts[i] = volumes.Mount(mount)
	}
	return volumes.Encode(mounts)
}
