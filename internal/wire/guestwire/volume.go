package guestwire

import "time"

// VolumeCall is the argument, as JSON, of `paddock-guest volume`, which works on the files of a mounted volume.
type VolumeCall struct {
	Verb VolumeVerb `json:"verb"`
	// Root is where the volume is mounted. Path is read from there, and cannot lead out of it.
	Root string `json:"root"`
	Path string `json:"path"`
	// Depth is how many levels VolumeList goes down.
	Depth int `json:"depth,omitempty"`
	// Parents lets VolumeMkdir make missing parents, and accept a folder that exists.
	Parents bool `json:"parents,omitempty"`
	// UID, GID and Mode are set by VolumeMkdir and VolumeChange.
	UID  *int    `json:"uid,omitempty"`
	GID  *int    `json:"gid,omitempty"`
	Mode *uint32 `json:"mode,omitempty"`
}

// VolumeVerb is what a VolumeCall does.
type VolumeVerb string

// VolumeRead prints a file, VolumeList an array of VolumeEntry, VolumeRemove nothing, and the others one VolumeEntry.
const (
	VolumeStat   VolumeVerb = "stat"
	VolumeList   VolumeVerb = "list"
	VolumeRead   VolumeVerb = "read"
	VolumeMkdir  VolumeVerb = "mkdir"
	VolumeChange VolumeVerb = "change"
	VolumeRemove VolumeVerb = "remove"
)

// The exit codes of `paddock-guest volume` that tell one failure from another.
const (
	VolumeExitForbidden = 43
	VolumeExitMissing   = 44
	VolumeExitExists    = 49
)

// VolumeEntry describes a file, in the form that E2B's SDKs read.
type VolumeEntry struct {
	Name   string    `json:"name"`
	Type   string    `json:"type"`
	Path   string    `json:"path"`
	Size   int64     `json:"size"`
	Mode   uint32    `json:"mode"`
	UID    uint32    `json:"uid"`
	GID    uint32    `json:"gid"`
	Atime  time.Time `json:"atime"`
	Mtime  time.Time `json:"mtime"`
	Ctime  time.Time `json:"ctime"`
	Target string    `json:"target,omitempty"`
}
