package outside

import (
	"crypto/rand"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestGitClonesOverTLSAndPushesOnlyWithTheToken(t *testing.T) {
	site, dir := Site(t.TempDir()), t.TempDir()
	certificate, err := CachedCertificate(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// Past 1 MiB, git sends a push in chunks.
	large := make([]byte, 3<<20)
	_, _ = rand.Read(large)
	for _, err := range []error{
		site.Publish(certificate),
		os.WriteFile(filepath.Join(dir, "ca.crt"), certificate.Authority(), 0o600),
		os.WriteFile(filepath.Join(dir, "large"), large, 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	server := httptest.NewUnstartedServer(site.Handler())
	server.TLS = site.TLS()
	server.StartTLS()
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())

	shell := exec.Command("sh", "-ec", `
		git config --global http.curloptResolve $HOST:$PORT:127.0.0.1
		git config --global http.extraHeader "Host: $HOST"
		git clone -q https://$HOST:$PORT/a.git a
		cp large a; git -C a add large; git -C a -c user.name=a -c user.email=a@example.test commit -qm large
		git -C a push -q https://lab:wrong@$HOST:$PORT/a.git 2>/dev/null || echo refused
		git -C a push -q https://lab:lab-token@$HOST:$PORT/a.git
		git clone -q https://$HOST:$PORT/a.git again; cmp large again/large
		git clone -q https://$HOST:$PORT/b.git b; git -C b log --format=%s`)
	shell.Dir = dir
	shell.Env = []string{
		"PATH=/usr/bin:/bin", "HOME=" + dir, "HOST=" + GitHost, "PORT=" + port,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_SSL_CAINFO=" + filepath.Join(dir, "ca.crt"),
	}
	output, err := shell.CombinedOutput()
	if err != nil || strings.TrimSpace(string(output)) != "refused\nStart the project" {
		t.Errorf("%v\n%s", err, output)
	}
}
