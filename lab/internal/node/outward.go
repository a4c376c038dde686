package node

import "github.com/paddock-sandbox/paddock/lab/internal/outside"

// The lab's registry, S3 store and gateway share one TLS certificate, signed by a CA that is created for each lab.
const (
	// RegistryHost resolves on the nodes and on the control plane.
	RegistryHost = "registry.example.com"
	// RegistrySocket is the same registry without TLS, for pushes from the host.
	RegistrySocket = "/run/registry.sock"
)

// CertificateFile holds the certificate followed by its CA's, so servers can present it and clients can trust it.
func (c Config) CertificateFile() string { return c.shared("tls", "tls.crt") }

// Outside returns the directory of files that the simulated internet serves.
func (c Config) Outside() outside.Site { return outside.Site(c.shared("outside")) }

// KeyFile holds the certificate's key.
func (c Config) KeyFile() string { return c.shared("tls", "tls.key") }

// Built images go under BuildsPath in the registry, where a push needs this user and password.
const BuildsPath, RegistryUser, RegistryPassword = "builds", "builder", "lab-registry-password"
