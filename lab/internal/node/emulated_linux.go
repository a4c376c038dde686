package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// emulatedFiles maps each path that the lab adds to the machine's disk to the file that it is copied from. containerd's
// config and the programs go in their usual places, as on a real node.
func (n *node) emulatedFiles() map[string]string {
	files := map[string]string{
		"/etc/hosts":                                  n.config("hosts"),
		"/etc/containerd/config.toml":                 n.config("vm-containerd.toml"),
		"/etc/containerd/certs.d/_default/hosts.toml": n.config("registry.toml"),
		"/etc/cni/net.d/10-lab.conflist":              n.config("bridge.conflist"),
		"/root/.ssh/authorized_keys":                  n.path("ssh-key.pub"),
	}
	for _, file := range []string{n.config("node.ip"), n.config("kubelet.yaml"), n.path("kubelet.conf"), n.Kubeconfig(), n.CertificateFile(), n.shared("pki", "ca.crt")} {
		files[file] = file
	}
	for _, unit := range emulatedUnits {
		files["/etc/systemd/system/"+unit+".service"] = n.config("vm-" + unit + ".service")
	}
	for _, program := range []string{"containerd", "containerd-shim-runc-v2", "ctr", "runc", "kubelet", "kube-proxy", "kube-router"} {
		files["/usr/local/bin/"+program] = filepath.Join(n.Programs, program)
	}
	// conda-forge's runc needs its own libseccomp, which is newer than Debian's, at the path where it was installed.
	runc, _ := filepath.EvalSymlinks(filepath.Join(n.Programs, "runc"))
	library := filepath.Join(filepath.Dir(runc), "../lib/libseccomp.so.2")
	if _, err := os.Stat(library); err == nil {
		files[library] = library
	}
	for _, plugin := range []string{"bridge", "host-local", "loopback"} {
		files["/opt/cni/bin/"+plugin] = filepath.Join(n.Programs, "cni", plugin)
	}
	return files
}

var emulatedUnits = []string{"uplink", "containerd", "kubelet", "kube-proxy", "kube-router"}

// emulatedSteps returns the boot steps of the emulated node. They run QEMU in the node's namespaces, and bridge the
// virtual machine to the node's uplink.
func (n *node) emulatedSteps() []func() error {
	return []func() error{
		n.issueKubeletCredentials,
		func() error { return n.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", n.path("ssh-key")) },
		n.makeDisk, n.awaitUplink,
		func() error { return n.run("ip", "-batch", n.config("vm-bridge.ip")) },
		n.startEmulator,
	}
}

func (n *node) makeDisk() error {
	root := n.path("root")
	defer os.RemoveAll(root)
	if err := n.run("cp", "--archive", n.EmulatedRoot, root); err != nil {
		return err
	}
	errs := []error{writeFile(root+"/etc/hostname", []byte(n.Name()+"\n"))}
	for target, source := range n.emulatedFiles() {
		if errs = append(errs, copyFile(source, root+target)); strings.HasPrefix(source, n.Programs) {
			errs = append(errs, os.Chmod(root+target, 0o755))
		}
	}
	for _, unit := range emulatedUnits {
		errs = append(errs, os.Symlink("../"+unit+".service", root+"/etc/systemd/system/multi-user.target.wants/"+unit+".service"))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return n.run("mkfs.ext4", "-q", "-d", root, n.path("disk"), "16G")
}

func (n *node) startEmulator() error {
	kernels, _ := filepath.Glob(n.EmulatedRoot + "/boot/vmlinuz-*")
	if len(kernels) != 1 {
		return fmt.Errorf("%s has %d kernels; delete it to have it made again", n.EmulatedRoot, len(kernels))
	}
	// Turn off the CPU features that are slower under emulation than the fallback code that programs use without them.
	const processor = "max,-avx2,-aes,-pclmulqdq,-vaes,-erms"
	return n.start("qemu-system-x86_64", "-accel", "tcg,thread=multi", "-cpu", processor, "-smp", "2", "-m", "4G", "-nodefaults", "-no-reboot",
		"-display", "none", "-serial", "file:"+n.Log("console"), "-device", "virtio-rng-pci",
		"-kernel", kernels[0], "-initrd", strings.Replace(kernels[0], "/boot/vmlinuz-", "/boot/initrd.img-", 1),
		"-append", "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off apparmor=0 panic=1",
		"-drive", "file="+n.path("disk")+",format=raw,if=virtio,cache=unsafe",
		"-netdev", "tap,id=uplink,ifname=tap0,script=no,downscript=no", "-device", "virtio-net-pci,netdev=uplink,romfile=")
}
