package api

const (
	// LabelVolume is "true" on a PersistentVolumeClaim that claims in its namespace may mount.
	LabelVolume = PaddockPrefix + "volume"
	// AnnotationVolumes on a new claim lists the volumes to mount:
	// [{"name": "data", "path": "/data", "readOnly": true}].
	AnnotationVolumes = PaddockPrefix + "volumes"
	// LabelHasVolumes is "true" on a Sandbox that mounts such volumes.
	LabelHasVolumes = PaddockPrefix + "has-volumes"

	// ReasonVolumeRefused is the reason why a claim gets no sandbox if it names a missing volume or a mount path that
	// is not allowed. It is also the Stuck reason of a sandbox whose volume has been deleted.
	ReasonVolumeRefused = "VolumeRefused"
)
