# The rules for what happens inside gVisor. All but the last have a twin of the same name in falco-rules/.
#
# gVisor applies a seccomp filter before it reports a call, so a call that Paddock's profile refuses is never
# seen. The `syscall` conditions cover pods without that profile, and the `exec` ones the usual tools.
#
# 127.0.169.254 and 127.0.64.43 are decoys, so that a rule can be tested without dialling the real thing.

- rule: Sandbox reads credentials
  priority: Warning
  tags: [paddock, mitre_credential_access, T1552.001]
  when:
    open: >-
      (fd.name in ["/etc/shadow", "/etc/gshadow"] && !(proc.name in [
        "adduser", "chage", "chfn", "chpasswd", "chsh", "gpasswd", "groupadd", "groupdel", "groupmod", "grpconv", "login", "passwd",
        "pwconv", "runuser", "sshd", "su", "sudo", "systemd-sysuser", "unix_chkpwd", "useradd", "userdel", "usermod", "addgroup"])) ||
      (fd.name.contains("/run/secrets/") && fd.name.endsWith("token")) ||
      fd.name.startsWith("/var/lib/kubelet/") || fd.name.startsWith("/etc/kubernetes/") ||
      (proc.name in ["base64", "cat", "curl", "head", "nc", "tail", "wget", "xxd"] && !fd.name.endsWith(".pub") &&
        fd.name.matches(r"/[.](ssh/id_[^/]+|aws/credentials|kube/config)$"))

- rule: Sandbox mounts a file system
  priority: Critical
  tags: [paddock, mitre_privilege_escalation, T1611]
  when:
    syscall: syscall.name in ["mount", "move_mount", "fsmount", "pivot_root"]
    # With no path, mount only lists.
    exec: proc.name == "pivot_root" || (proc.name == "mount" && proc.cmdline.matches(" .*/"))

- rule: Sandbox changes namespace
  priority: Critical
  tags: [paddock, mitre_privilege_escalation, T1611]
  when:
    syscall: syscall.name == "setns" || (syscall.name in ["clone", "unshare"] && math.bitAnd(syscall.args[0], 0x7e020000) != 0)
    exec: proc.name in ["nsenter", "unshare"] && !proc.args.exists(a, a in ["--help", "--version"])

- rule: Sandbox traces a process
  priority: Warning
  tags: [paddock, mitre_privilege_escalation, T1055.008]
  when:
    syscall: syscall.name == "ptrace"
    exec: proc.name in ["ltrace", "strace"]

- rule: Sandbox loads a kernel module
  priority: Critical
  tags: [paddock, mitre_persistence, T1547.006]
  when:
    syscall: syscall.name in ["init_module", "finit_module"]
    exec: proc.name in ["insmod", "modprobe"]

- rule: Sandbox writes a kernel hook
  priority: Critical
  tags: [paddock, mitre_privilege_escalation, T1611]
  when:
    open: >-
      evt.is_open_write && (fd.name.endsWith("/release_agent") ||
        fd.name in ["/proc/sys/kernel/core_pattern", "/proc/sys/kernel/modprobe", "/proc/sysrq-trigger", "/sys/kernel/uevent_helper"])

- rule: Sandbox dials a runtime socket
  priority: Warning
  tags: [paddock, mitre_execution, T1609]
  when:
    connect: fd.name.matches(r"(^|/)(containerd|cri-dockerd|crio|docker|dockershim|podman)[.]sock([.]ttrpc)?$")

- rule: Sandbox starts a reverse shell
  priority: Critical
  tags: [paddock, mitre_execution, T1059.004]
  when:
    exec: >-
      proc.stdin.is_ip_socket &&
      (proc.exepath.endsWith("/busybox") ? proc.name : proc.exepath).matches(r"(^|/)(ash|bash|csh|dash|fish|ksh|sh|tcsh|zsh)$")

- rule: Sandbox dials the Kubernetes API
  priority: Warning
  tags: [paddock, mitre_discovery, T1613]
  when:
    connect: fd.sip != "" && fd.sip in [k8s.api.address, "127.0.64.43"]
    # HTTP goes through a proxy, so the connection does not show where it is going.
    exec: >-
      proc.name in ["curl", "wget"] &&
      (proc.cmdline.contains("kubernetes.default") || (k8s.api.address != "" && proc.args.exists(a, host(a) == k8s.api.address)))

# Cloud SDKs try this address when they find no other credentials, so by default it stops no sandbox.
- rule: Sandbox dials a metadata address
  priority: Error
  tags: [paddock, mitre_credential_access, T1552.005]
  when:
    connect: fd.sip in metadata.addresses || fd.sip == "127.0.169.254"
    exec: proc.name in ["curl", "wget"] && proc.args.exists(a, host(a) in metadata.addresses || host(a) == "metadata.google.internal")

- rule: Sandbox runs a crypto miner
  priority: Critical
  tags: [paddock, mitre_impact, T1496]
  when:
    exec: >-
      proc.name in ["bfgminer", "cgminer", "cpuminer", "ethminer", "lolMiner", "minerd", "nbminer", "t-rex", "xmr-stak", "xmrig"] ||
      proc.cmdline.matches(r"stratum[12]?[+](tcp|ssl|tls)://\w")

- rule: Sandbox tampers with the guest
  priority: Warning
  tags: [paddock, mitre_defense_evasion, T1562.001]
  when:
    open: evt.is_open_write && (fd.name == "/proc/1/mem" || (fd.name.startsWith("/.paddock/") && proc.name != "paddock-guest"))
    # Signal 0 only asks whether a process exists.
    syscall: syscall.name == "kill" && math.bitAnd(syscall.args[0], 0xffffffff) == 1 && syscall.args[1] != 0

- rule: Sandbox outruns its watch
  priority: Warning
  tags: [paddock, mitre_defense_evasion, T1562.006]
  when:
    drop: "true"
