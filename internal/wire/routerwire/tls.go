package routerwire

// The routers generate their own certificate authority, and publish its certificate where every authenticated caller
// can read it.
const (
	// AuthorityConfigMap is in the release's namespace, and has the certificate under AuthorityKey.
	AuthorityConfigMap = "paddock-router-ca"
	AuthorityKey       = "ca.crt"
	// ServerName is the TLS server name (SNI) that makes a router present the certificate signed by that authority,
	// even if the operator has configured another certificate.
	ServerName = "router.paddock.internal"

	// Audience marks a token that the router accepts and the API server does not.
	Audience = "paddock.dev/router"
)
