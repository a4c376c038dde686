// Package outside is the lab's simulated internet. It serves git repositories, package registries, a fake chat model,
// and hosts that only answer with their own name.
package outside

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// These hosts have a service of their own. Any other host answers with its name.
const (
	GitHost    = "git.example.test"
	PythonHost = "python.example.test"
	NpmHost    = "npm.example.test"
	GoHost     = "go.example.test"

	privatePythonHost = "private-python.example.test"
	chatHost          = "chat.example.test"
	mirrorHost        = "echo.example.test"
)

const indexUser, indexToken = "lab", "lab-index-token"

// Site is the directory of files that are served. They are read on each request, so Publish also updates a running lab.
type Site string

func (s Site) path(elements ...string) string {
	return filepath.Join(string(s), filepath.Join(elements...))
}

// Echo answers with the request's Host.
func Echo(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain")
	fmt.Fprintln(w, r.Host)
}

// Handler serves the hosts of the HTTPS port.
func (s Site) Handler() http.Handler {
	git := &gitServer{site: s}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if count, asked := strings.CutPrefix(r.URL.Path, bulkPath); asked {
			bulk(w, count)
			return
		}
		switch host := strings.TrimSuffix(r.Host, ":443"); host {
		case GitHost:
			git.ServeHTTP(w, r)
		case PythonHost, NpmHost, GoHost:
			http.FileServerFS(os.DirFS(s.path(host))).ServeHTTP(w, r)
		case privatePythonHost:
			s.privateIndex(w, r)
		case chatHost:
			chat(w, r)
		case mirrorHost:
			mirror(w, r)
		default:
			Echo(w, r)
		}
	})
}

// privateIndex is the Python index behind a password.
func (s Site) privateIndex(w http.ResponseWriter, r *http.Request) {
	if user, token, _ := r.BasicAuth(); user != indexUser || token != indexToken {
		w.Header().Set("WWW-Authenticate", `Basic realm="index"`)
		http.Error(w, "This index needs the user "+indexUser+" and its token.", http.StatusUnauthorized)
		return
	}
	http.FileServerFS(os.DirFS(s.path(PythonHost))).ServeHTTP(w, r)
}

// AuthorityFile is where Publish writes the certificate's authority.
func (s Site) AuthorityFile() string { return s.path(authorityFile) }

// TLS presents the certificate that was published.
func (s Site) TLS() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(s.path(chainFile), s.path(keyFile))
		return &pair, err
	}}
}

// Publish writes the certificate, the packages and the project that every repository starts as.
func (s Site) Publish(certificate Certificate) error {
	files, err := packages()
	if err != nil {
		return err
	}
	files[chainFile], files[keyFile], files[authorityFile] = certificate.Chain, certificate.Key, certificate.Authority()
	for name, text := range project {
		files[filepath.Join(projectDir, name)] = []byte(text)
	}
	for name, data := range files {
		if err := replaceFile(s.path(name), data); err != nil {
			return err
		}
	}
	return nil
}

// replaceFile writes a file atomically, so that a request never sees it half written.
func replaceFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
