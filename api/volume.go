package api

const (
	// LabelVolume is "true" on a PersistentVolumeClaim that claims in its namespace may mount.
	LabelVolume = PaddockPrefix + "volume"
	// AnnotationVolumes on a new claim lists the volumes to mount: [{"name": "data", "path": "/data", "readOnly": true}].
	AnnotationVolumes = PaddockPrefix + "volumes"
	// LabelHasVolumes is "true" on a Sandbox that mounts such volumes.
	LabelHasVolumes = PaddockPrefix + "has-volumes"

	// ReasonVolumeRefused is why a claim that names a missing volume, or a path that it cannot have, gets no sandbox.
	// It is also the Stuck reason of a sandbox whose volume has gone.
	ReasonVolumeRefused = "VolumeRefused"
)
