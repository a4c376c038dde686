package volumes

import "encoding/json"

type metadata struct {
	Name              string            `json:"name"`
	Namespace         string            `json:"namespace,omitempty"`
	UID               string            `json:"uid,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
}

type claim struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		AccessModes      []string `json:"accessModes"`
		StorageClassName string   `json:"storageClassName"`
		VolumeName       string   `json:"volumeName"`
		Resources        struct {
			Requests map[string]string `json:"requests"`
		} `json:"resources"`
	} `json:"spec"`
}

type volume struct {
	Metadata metadata   `json:"metadata"`
	Spec     volumeSpec `json:"spec"`
	Status   struct {
		Phase string `json:"phase"`
	} `json:"status,omitzero"`
}

type volumeSpec struct {
	AccessModes      []string          `json:"accessModes"`
	Capacity         map[string]string `json:"capacity"`
	ClaimRef         metadata          `json:"claimRef"`
	ReclaimPolicy    string            `json:"persistentVolumeReclaimPolicy"`
	StorageClassName string            `json:"storageClassName"`
	Local            localSource       `json:"local"`
	NodeAffinity     json.RawMessage   `json:"nodeAffinity"`
}

type localSource struct {
	Path string `json:"path"`
}

type list[T any] struct {
	Items []T `json:"items"`
}
