package node

import (
	"bytes"
	"embed"
	"os"
	"path/filepath"
	"text/template"

	"github.com/paddock-sandbox/paddock/lab/internal/programs"
	"github.com/paddock-sandbox/paddock/lab/internal/volumes"
)

// Every lab uses the same names and addresses, each in its own namespaces.
const (
	nodeName    = "lab"
	nodeIP      = "10.250.0.1"
	apiAddress  = nodeIP + ":6443"
	podCIDR     = "10.244.0.0/22"
	serviceCIDR = "10.96.0.0/16"
	dnsIP       = "10.96.0.10"
	publicIP    = "198.51.100.10"
	privateIP   = "192.168.77.10"
)

// Config is what a node is started with. Its methods name the files through which it answers.
type Config struct {
	State    string   // the directory that holds all the node writes
	Programs string   // the directory of provisioned programs
	Cgroups  []string // the node's own cgroup, in each hierarchy
	CNI      CNI
}

// Kubeconfig is the administrator's, for use inside the node.
func (c Config) Kubeconfig() string { return c.path("super-admin.conf") }

// ReadyFile appears once the node accepts images and pods.
func (c Config) ReadyFile() string { return c.path("ready") }

// Log is the file that one of the node's programs writes to.
func (c Config) Log(program string) string { return c.path("log", program+".log") }

// DNSManifest runs CoreDNS. It is for the caller to apply, once the image is loaded.
func (c Config) DNSManifest() string { return c.config("dns.yaml") }

// Env is the environment of programs inside the node. It leaves out the host's proxies and credentials.
func (c Config) Env() []string {
	return []string{
		"PATH=" + c.Programs + ":/usr/sbin:/usr/bin:/sbin:/bin:" + clangDir,
		"HOME=" + c.State,
		"KUBECONFIG=" + c.Kubeconfig(),
	}
}

func (c Config) path(elements ...string) string {
	return filepath.Join(c.State, filepath.Join(elements...))
}

func (c Config) config(name string) string { return c.path("config", name) }

//go:embed config
var templates embed.FS

func (c Config) writeConfigFiles() error {
	all, err := template.ParseFS(templates, "config/*")
	if err != nil {
		return err
	}
	values := map[string]string{
		"State": c.State, "Programs": c.Programs, "KubernetesVersion": programs.KubernetesVersion,
		"Node": nodeName, "NodeIP": nodeIP, "PodCIDR": podCIDR, "ServiceCIDR": serviceCIDR, "DNSIP": dnsIP,
		"PublicIP": publicIP, "PrivateIP": privateIP, "Provisioner": volumes.Name,
	}
	for _, file := range all.Option("missingkey=error").Templates() {
		var text bytes.Buffer
		if err := file.Execute(&text, values); err != nil {
			return err
		}
		if err := writeFile(c.config(file.Name()), text.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
