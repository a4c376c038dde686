package routerwire

import "time"

// HostsPath takes a GET that names a sandbox in its headers, and answers with Hosts. The router answers it itself. The
// path is under the guest's prefix, so that it cannot hide a path of a user's server.
const HostsPath = "/paddock/v1/hosts"

// Hosts lists the hosts that a sandbox has tried to reach through egress.
type Hosts struct {
	// Visits is sorted with the oldest first.
	Visits []Visit `json:"visits"`
	// Missing has a sentence for each reason why Visits may be incomplete.
	Missing []string `json:"missing,omitempty"`
}

// Visit sums up a sandbox's requests to one host and port that had the same verdict. client.Visit explains the fields.
type Visit struct {
	Host    string    `json:"host"`
	Port    int       `json:"port,omitempty"`
	Allowed bool      `json:"allowed"`
	Reason  string    `json:"reason"`
	Secret  string    `json:"secret,omitempty"`
	Count   int       `json:"count"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}
