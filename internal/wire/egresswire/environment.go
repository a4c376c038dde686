package egresswire

// The paths that egress serves on CheckPort, besides the fence check.
const (
	// EnvironmentPath answers a sandbox with its Environment.
	EnvironmentPath = "/environment"
	// RootsPath serves the public root CA certificates in PEM, for an image that has none.
	RootsPath = "/roots.pem"
	// AuthorityPath serves, in PEM, the CA that signs the certificates which egress presents to sandboxes.
	AuthorityPath = "/authority.pem"
	// KeysPath has the keys that verify identity tokens, as a JSON Web Key Set.
	KeysPath = "/.well-known/jwks.json"

	// EnvEgress is the variable that holds the address and port of these paths. It is set in pods that use the proxy.
	EnvEgress = "PADDOCK_EGRESS"
)

// Environment is what a sandbox's commands need in order to call the hosts whose TLS egress intercepts. None of it is
// secret.
type Environment struct {
	// Variables are environment variables whose values are the placeholders of secrets.
	Variables map[string]string `json:"variables,omitempty"`
	// Authority is egress's CA certificate, in PEM. It is empty if the sandbox's policy has no such host.
	Authority string `json:"authority,omitempty"`
}
