package routerwire

// The routers make an authority of their own, and publish its certificate where every authenticated caller can read it.
const (
	// AuthorityConfigMap is in the release's namespace, and has the certificate under AuthorityKey.
	AuthorityConfigMap = "paddock-router-ca"
	AuthorityKey       = "ca.crt"
	// ServerName asks a router for that authority's certificate, even if the operator has given it another.
	ServerName = "router.paddock.internal"

	// Audience marks a token that the router accepts and the API server does not.
	Audience = "paddock.dev/router"
)
