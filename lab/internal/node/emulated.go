package node

import "strings"

// OverSSH returns an ssh command line that runs command in the emulated machine. It must be run on the control plane.
func (c Config) OverSSH(command []string) []string {
	ssh := []string{
		"ssh", "-F", "none", "-i", c.path("ssh-key"), "-o", "BatchMode=yes", "-o", "LogLevel=ERROR",
		// Skip the host key check: the key is new with each disk, and only the lab can reach the machine's address.
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
		// The default key exchange takes seconds on an emulated processor.
		"-o", "KexAlgorithms=curve25519-sha256", "root@" + c.ip(),
	}
	for _, word := range command {
		ssh = append(ssh, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return ssh
}
