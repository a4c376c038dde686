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

// trustVariables name a file of authorities for OpenSSL, Go and httpx, and for the programs that ignore the first of them.
// Most replace a program's usual authorities, so the file must have those too.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
	"AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// systemBundles are where Debian, Red Hat, SUSE and Alpine keep theirs.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// bundle is a file with the image's authorities and egress's.
type bundle struct {
	dir  string
	gate *gate.Gate
	// written describes the file and what it was made from.
	written string
}

// with returns the file's path, once it is up to date.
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

// imageBundles returns the system's file, if there is one, and those that the image or the template names.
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

// describe changes when the authority or one of the files does, as when a user installs an authority of their own.
func describe(authority string, paths []string) string {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			authority += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
	}
	return authority
}

// replace never lets a running program read half a file.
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
