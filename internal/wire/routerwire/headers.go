// Package routerwire is what the router and its clients agree on: the routing
// headers, the router's own answers, and its two kinds of token.
package routerwire

// Request headers. None of them reaches the sandbox.
const (
	// HeaderID names the Sandbox.
	HeaderID = "X-Sandbox-ID"
	// HeaderNamespace is the Sandbox's namespace.
	HeaderNamespace = "X-Sandbox-Namespace"
	// HeaderPort is the port to reach on the sandbox's pod.
	HeaderPort = "X-Sandbox-Port"
	// HeaderUID, when sent, must be the Sandbox's UID.
	HeaderUID = "X-Sandbox-UID"
	// HeaderClaimUID, when sent, must be the UID of the claim that owns the Sandbox.
	HeaderClaimUID = "X-Paddock-Claim-UID"
	// HeaderKnownLoss, when sent, is the time of the latest Loss that the caller knows of, in RFC 3339, or NoLoss.
	// If the sandbox has had a later one, the router refuses with CodeLost.
	HeaderKnownLoss = "X-Paddock-Known-Loss"
	// HeaderOwnServer, when "true", asks for the user's own server on the port, even for a path that is one of the
	// guest's calls.
	HeaderOwnServer = "X-Paddock-Own-Server"
	// HeaderPassive, when "true", keeps the request from waking the sandbox and from counting as use.
	// If the sandbox is asleep or falling asleep, the router refuses with CodeAsleep.
	HeaderPassive = "X-Paddock-Passive"
	// HeaderPodIP is accepted from agent-sandbox's SDKs. The router checks its syntax, but never connects to that
	// address.
	HeaderPodIP = "X-Sandbox-Pod-IP"
	// HeaderTimeout is how many seconds the sandbox may take to begin its
	// response. It never ends a response that has begun.
	HeaderTimeout = "X-Sandbox-Timeout"
)

// HeaderError marks a response as the router's own, and holds its Code. The
// router removes it from what a sandbox sends, so a sandbox cannot forge it.
const HeaderError = "X-Paddock-Router-Error"

// The defaults for a request that omits HeaderNamespace or HeaderPort.
const (
	DefaultNamespace = "default"
	DefaultPort      = 8888
)
