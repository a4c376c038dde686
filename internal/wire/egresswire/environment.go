package egresswire

// What egress serves on CheckPort beside the fence check.
const (
	// EnvironmentPath answers a sandbox with its Environment.
	EnvironmentPath = "/environment"
	// RootsPath has the public authorities in PEM, for an image that has none.
	RootsPath = "/roots.pem"
	// AuthorityPath has the authority of the certificates that egress shows to sandboxes, in PEM.
	AuthorityPath = "/authority.pem"
	// KeysPath has the keys that verify identity tokens, as a JSON Web Key Set.
	KeysPath = "/.well-known/jwks.json"

	// EnvEgress gives a pod that has the proxy the address and port at which to ask.
	EnvEgress = "PADDOCK_EGRESS"
)

// Environment is what a sandbox's commands need for the hosts whose requests egress reads. None of it is secret.
type Environment struct {
	// Variables hold placeholders.
	Variables map[string]string `json:"variables,omitempty"`
	// Authority is in PEM. It is empty if the sandbox's policy has no such host.
	Authority string `json:"authority,omitempty"`
}
