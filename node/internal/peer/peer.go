// Package peer copies snapshots between the agents of two nodes, over TLS on which each proves its node's name.
package peer

import (
	"net/url"
	"time"

	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	snapshotPath = "/paddock/v1/snapshot"
	// patience is how long either end may be silent. The holder reads its whole copy before it sends any.
	patience = 2 * time.Minute
)

// Request asks for a copy of a snapshot.
type Request struct {
	snapshotdir.Identity
	Part snapshotdir.Part
	// Pod names the pod, on the asking node, that starts from the snapshot. It is empty for a move.
	Pod string
}

func (r Request) query() string {
	return url.Values{"namespace": {r.Namespace}, "name": {r.Name}, "uid": {r.UID}, "part": {string(r.Part)}, "pod": {r.Pod}}.Encode()
}

func requestIn(query url.Values) Request {
	return Request{
		Identity: snapshotdir.Identity{Namespace: query.Get("namespace"), Name: query.Get("name"), UID: query.Get("uid")},
		Part:     snapshotdir.Part(query.Get("part")), Pod: query.Get("pod"),
	}
}
