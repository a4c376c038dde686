package node

import "fmt"

// MaxNodes is how many nodes a lab can have, besides its control plane and its emulated node.
const MaxNodes = 8

// Every lab uses the same addresses, each in its own namespaces.
const (
	controlPlaneIP = "10.250.0.1"
	apiAddress     = controlPlaneIP + ":6443"
	clusterCIDR    = "10.244.0.0/16"
	serviceCIDR    = "10.96.0.0/16"
	dnsIP          = "10.96.0.10"
	publicIP       = "198.51.100.10"
	privateIP      = "192.168.77.10"
)

// uplink is a node's interface to the control plane, which routes between the nodes.
const uplink = "node0"

// Name is the name of the Node object, or control-plane.
func (c Config) Name() string {
	switch c.Number {
	case 0:
		return "control-plane"
	case 1:
		return "lab"
	case MaxNodes + 1:
		return "vm"
	}
	return fmt.Sprint("lab-", c.Number)
}

func (c Config) isControlPlane() bool { return c.Number == 0 }

func (c Config) ip() string { return fmt.Sprint("10.250.0.", 1+c.Number) }

// podCIDR is a node's part of clusterCIDR.
func (c Config) podCIDR() string { return fmt.Sprintf("10.244.%d.0/22", 4*(c.Number-1)) }

// LinkScript is input for `ip -batch` in the control plane's network. It connects the node whose PID 1 is pid.
func (c Config) LinkScript(pid int) string {
	return fmt.Sprintf(`link add %[1]s type veth peer name %[2]s netns %[3]d
address add %[4]s/32 dev %[1]s
link set %[1]s up
route add %[5]s/32 dev %[1]s
route add %[6]s via %[5]s dev %[1]s
`, c.Name(), uplink, pid, controlPlaneIP, c.ip(), c.podCIDR())
}
