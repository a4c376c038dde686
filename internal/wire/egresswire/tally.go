package egresswire

import "time"

// TallyPath, on TallyPort, answers a GET with one replica's Tally for the Sandbox that the parameters name.
const (
	TallyPath           = "/tally"
	TallyParamNamespace = "namespace"
	TallyParamUID       = "uid"
)

// OtherHosts is the Host of the entries that count what did not fit in a Tally. There is one for each verdict.
const OtherHosts = "(others)"

// Tally counts the requests of one sandbox that one egress replica has allowed or denied.
type Tally struct {
	// Started is when the replica started. It knows of nothing earlier.
	Started       time.Time    `json:"started"`
	ClusterDomain string       `json:"clusterDomain"`
	Entries       []TallyEntry `json:"entries"`
}

// Decision is what the requests in one TallyEntry have in common.
type Decision struct {
	Host string `json:"host"`
	// Port is zero for a DNS question.
	Port    uint16 `json:"port,omitempty"`
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason,omitempty"`
	Secret  string `json:"secret,omitempty"`
}

// TallyEntry counts the requests that had the same Decision.
type TallyEntry struct {
	Decision
	// A and AAAA count DNS questions of those types, and Other counts all the rest. They are kept apart because
	// one lookup asks for both types, and its two questions may go to different replicas.
	A     int       `json:"a,omitempty"`
	AAAA  int       `json:"aaaa,omitempty"`
	Other int       `json:"other,omitempty"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}
