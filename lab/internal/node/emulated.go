package node

import "strings"

// OverSSH returns the command that, on the control plane, runs another in the emulated machine.
func (c Config) OverSSH(command []string) []string {
	ssh := []string{
		"ssh", "-F", "none", "-i", c.path("ssh-key"), "-o", "BatchMode=yes", "-o", "LogLevel=ERROR",
		// The machine's own key is new with each disk, and only the lab can reach its address.
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
		// The default exchange of keys takes seconds on an emulated processor.
		"-o", "KexAlgorithms=curve25519-sha256", "root@" + c.ip(),
	}
	for _, word := range command {
		ssh = append(ssh, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return ssh
}
