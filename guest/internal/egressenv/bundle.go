package egressenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// trustVariables are the environment variables that name a CA bundle. OpenSSL, Go and httpx read SSL_CERT_FILE, and the
// others are for programs that ignore it. Most of them replace a program's default CAs, so the bundle must include
// those too.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
	"AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// systemBundles are the paths of the system CA bundle on Debian, Red Hat, SUSE and Alpine.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// bundle is a file that holds the image's CA certificates and egress's CA certificate.
type bundle struct {
	dir  string
	gate *gate.Gate
	// written is the result of describe when the file was last written. The file is rewritten when that result changes.
	written string
}

// with returns the file's path, after rewriting the file if it is out of date. authority is egress's CA certificate.
func (b *bundle) with(authority, egress string) (string, error) {
	path := filepath.Join(b.dir, "authorities.pem")
	sources, hasSystem := imageBundles()
	if b.written == describe(authority, append(sources, path)) {
		return path, nil
	}
	var content []byte
	if !hasSystem {
		var err error
		if content, err = get(egress, egresswire.RootsPath); err != nil {
			return "", err
		}
	}
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			return "", err
		}
		content = append(append(content, text...), '\n')
	}
	if err := b.gate.Do(func() error { return replace(path, append(content, authority...)) }); err != nil {
		return "", err
	}
	b.written = describe(authority, append(sources, path))
	return path, nil
}

// imageBundles returns the system's CA bundle, if there is one, and any bundles that the image or the template names in
// trustVariables.
func imageBundles() (sources []string, hasSystem bool) {
	usable := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular() && info.Size() <= maxBytes
	}
	if i := slices.IndexFunc(systemBundles, usable); i >= 0 {
		sources, hasSystem = []string{systemBundles[i]}, true
	}
	for _, name := range trustVariables {
		if path := os.Getenv(name); path != "" && !slices.Contains(sources, path) && usable(path) {
			sources = append(sources, path)
		}
	}
	return sources, hasSystem
}

// describe returns a fingerprint of the CA certificate and the files. It changes when any of them does, for example
// when a user installs a CA of their own.
func describe(authority string, paths []string) string {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			authority += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
	}
	return authority
}

// replace writes a file atomically, so that a running program never reads half of it.
func replace(path string, content []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(0o644), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
