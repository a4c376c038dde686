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

// APISwitchSocket is the Unix socket on which the control plane serves POST /stop and POST /start for its API server.
const APISwitchSocket = "/run/api-switch.sock"

// Config holds the settings of a node or the control plane. Its methods give the paths of that machine's files, such as
// its logs and its ready file.
type Config struct {
	Number     int      // 0 for the control plane; nodes count from 1
	State      string   // the directory that holds all the lab writes
	Programs   string   // the directory of provisioned programs
	Cgroups    []string // its own cgroup, in each hierarchy
	CNI        CNI
	PlainRunsc bool // run gVisor without Paddock's wrapper
	// FalseGVisor maps the handler runsc to runc, to simulate a misconfigured node.
	FalseGVisor bool
	// EmulatedRoot, if set, makes the node a QEMU virtual machine whose disk starts as a copy of that directory.
	EmulatedRoot string
}

// Emulated reports whether the node is an emulated machine.
func (c Config) Emulated() bool { return c.EmulatedRoot != "" }

// Dir returns this node's own subdirectory of State.
func (c Config) Dir() string { return c.shared(c.Name()) }

// Kubeconfig returns the path of the administrator's kubeconfig, for use inside the lab.
func (c Config) Kubeconfig() string { return c.shared("super-admin.conf") }

// ReadyFile appears once a node accepts images and pods, or the control plane accepts nodes.
func (c Config) ReadyFile() string { return c.path("ready") }

// Log is the file that one of the node's programs writes to.
func (c Config) Log(program string) string { return c.path("log", program+".log") }

// DNSManifest returns the path of the CoreDNS manifest. The caller applies it once the image is loaded.
func (c Config) DNSManifest() string { return c.config("dns.yaml") }

// Env is the environment of programs inside the node. It leaves out the host's proxies and credentials.
func (c Config) Env() []string {
	return []string{
		"PATH=" + c.Programs + ":/usr/sbin:/usr/bin:/sbin:/bin:" + clangDir,
		"HOME=" + c.State,
		"KUBECONFIG=" + c.Kubeconfig(),
		"SSL_CERT_FILE=" + c.CertificateFile(),
	}
}

func (c Config) path(elements ...string) string {
	return filepath.Join(c.Dir(), filepath.Join(elements...))
}

func (c Config) shared(elements ...string) string {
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
	values := map[string]any{
		"State": c.State, "Dir": c.Dir(), "Programs": c.Programs, "KubernetesVersion": programs.KubernetesVersion,
		"Node": c.Name(), "NodeIP": c.ip(), "PodCIDR": c.podCIDR(), "Uplink": uplink, "PlainRunsc": c.PlainRunsc,
		"ControlPlaneIP": controlPlaneIP, "ServiceCIDR": serviceCIDR, "DNSIP": dnsIP,
		"PublicIP": publicIP, "PrivateIP": privateIP, "Provisioner": volumes.Name,
		"FalseGVisor": c.FalseGVisor, "Emulated": c.Emulated(), "RegistryHost": RegistryHost, "Certificate": c.CertificateFile(), "ClusterCIDR": clusterCIDR,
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

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, data)
}
