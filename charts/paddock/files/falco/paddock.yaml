# Falco sees the system calls of runc sandboxes only. Of gVisor and Kata it sees the host processes,
# which the last two rules watch.
#
# The rules match attempts, since seccomp refuses most of these calls. To exempt a namespace or a
# program, add this to a file that loads later, such as the Falco chart's customRules:
#
#   - rule: Sandbox traces a process
#     exceptions:
#       - {name: namespaces, values: [agent-debugging]}
#       - {name: programs, values: [[agent-ci, /usr/bin/gdb]]}
#     override: {exceptions: append}
- required_engine_version: 0.57.0

- required_plugin_versions:
    - {name: container, version: 0.4.0}

# Append your cluster's to both lists. Falco learns no peer from a connect that failed, so those match by the second.
# Falco pastes items into conditions as they are, hence the inner quotes.
- list: paddock_kubernetes_api_addresses
  items: ['"10.96.0.1"', '"10.0.0.1"', '"10.43.0.1"', '"10.100.0.1"', '"172.20.0.1"', '"172.30.0.1"', '"34.118.224.1"']

- list: paddock_kubernetes_api_endpoints
  items: ['"10.96.0.1:443"', '"10.0.0.1:443"', '"10.43.0.1:443"', '"10.100.0.1:443"', '"172.20.0.1:443"', '"172.30.0.1:443"', '"34.118.224.1:443"']

# 127.0.169.254 here and 127.0.64.43 below are decoys, so that a rule can be tested without dialling the real thing.
- list: paddock_metadata_addresses
  items: [
    '"169.254.169.254"', '"169.254.169.252"', '"169.254.170.2"', '"169.254.170.23"', '"fd00:ec2::254"', '"fd00:ec2::23"',
    '"fd20:ce::254"', '"168.63.129.16"', '"100.100.100.200"', '"192.0.0.192"', '"127.0.169.254"']

# The kernel cuts a process's name to 15 characters.
- list: paddock_account_tools
  items: [
    addgroup, adduser, chage, chfn, chpasswd, chsh, delgroup, deluser, gpasswd, groupadd, groupdel, groupmod, grpck, grpconv,
    login, newgrp, newusers, passwd, pwck, pwconv, runuser, sg, sshd, sshd-session, su, sudo, systemd-sysuser, unix_chkpwd,
    useradd, userdel, usermod]

- list: paddock_file_readers
  items: [base32, base64, cat, curl, dd, head, hexdump, nc, ncat, netcat, od, socat, strings, tail, wget, xxd]

- list: paddock_shells
  items: [ash, bash, csh, dash, fish, ksh, mksh, sh, tcsh, zsh]

- list: paddock_miners
  items: [bfgminer, ccminer, cgminer, cpuminer, ethminer, lolMiner, minerd, nbminer, t-rex, xmr-stak, xmrig]

- macro: paddock_exec
  condition: (evt.type in (execve, execveat) and evt.failed = false)

- macro: paddock_open
  condition: (evt.type in (open, openat, openat2))

# The label is on a sandbox's pod from its creation, which is when Falco reads it.
- macro: paddock_sandbox
  condition: (k8s.pod.label[paddock.dev/sandbox] = "true")

- macro: paddock_vmm
  condition: (proc.exepath contains /qemu-system- or proc.exepath endswith /cloud-hypervisor or proc.exepath endswith /firecracker)

# A workload can take any of these names, but cannot remove runc's shim or conmon from its ancestors.
- macro: paddock_host_runtime
  condition: >
    ((proc.aexepath contains /containerd-shim-runsc- or proc.aexepath contains /containerd-shim-kata-
      or proc.exepath contains /containerd-shim-runsc- or proc.exepath contains /containerd-shim-kata-
      or proc.exepath endswith /runsc or proc.exepath endswith /virtiofsd or paddock_vmm)
     and not (proc.aexepath contains /containerd-shim-runc- or proc.aexepath contains /conmon))

# runc, crun and their hooks. The name alone is not enough: no runc sandbox is admitted with this capability.
- macro: paddock_container_setup
  condition: >
    (thread.cap_permitted contains CAP_SYS_ADMIN
     and (proc.name startswith "runc:" or proc.exepath contains runc or proc.exepath contains crun
       or proc.aexepath contains /runc or proc.aexepath contains crun))

- macro: paddock_workload
  condition: (paddock_sandbox and not paddock_host_runtime and not paddock_container_setup)

# Falco may place a runtime's processes in no container, and then cannot tell whose pod they serve.
- macro: paddock_sandbox_runtime
  condition: ((paddock_sandbox or container.id = host) and paddock_host_runtime)

# Packages' scripts look accounts up, and try modprobe.
- macro: paddock_package_script
  condition: (proc.aexepath contains /bin/dpkg or proc.aexepath contains /bin/rpm or proc.aexepath contains /bin/dnf or proc.aexepath contains /sbin/apk)

# HTTP goes through a proxy, so only the arguments show where it is going.
- macro: paddock_fetch
  condition: (paddock_exec and proc.name in (curl, wget))

# For a connect that failed. No operator takes a list of substrings.
- macro: paddock_metadata_dialled
  condition: >
    (evt.arg.addr contains "169.254.169.254:" or evt.arg.addr contains "169.254.169.252:" or evt.arg.addr contains "169.254.170.2:"
     or evt.arg.addr contains "169.254.170.23:" or evt.arg.addr contains "fd00:ec2::254:" or evt.arg.addr contains "fd00:ec2::23:"
     or evt.arg.addr contains "fd20:ce::254:" or evt.arg.addr contains "168.63.129.16:" or evt.arg.addr contains "100.100.100.200:"
     or evt.arg.addr contains "192.0.0.192:" or evt.arg.addr contains "127.0.169.254:")

- macro: paddock_metadata_named
  condition: >
    (proc.args contains "169.254.169.254" or proc.args contains "169.254.169.252" or proc.args contains "169.254.170.2"
     or proc.args contains "169.254.170.23" or proc.args contains "fd00:ec2::254" or proc.args contains "fd00:ec2::23"
     or proc.args contains "fd20:ce::254" or proc.args contains "168.63.129.16" or proc.args contains "100.100.100.200"
     or proc.args contains "192.0.0.192" or proc.args contains "127.0.169.254" or proc.args contains "metadata.google.internal")

- rule: Sandbox reads credentials
  desc: Code in a sandbox opened a password file, a token or the node's configuration, or dumped a user's key.
  condition: >
    paddock_open
    and ((fd.name in (/etc/shadow, /etc/gshadow) and not proc.name in (paddock_account_tools) and not paddock_package_script)
      or ((fd.name startswith /run/secrets/ or fd.name startswith /var/run/secrets/) and fd.name endswith token)
      or fd.name startswith /var/lib/kubelet/ or fd.name startswith /etc/kubernetes/
      or (proc.name in (paddock_file_readers) and evt.is_open_read = true and not fd.name endswith .pub
        and (fd.name contains /.ssh/id_ or fd.name endswith /.aws/credentials or fd.name endswith /.kube/config)))
    and paddock_workload
  output: >-
    A sandbox opened credentials | file=%fd.name
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: WARNING
  tags: [paddock, mitre_credential_access, T1552.001]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

# Without a path, mount only lists.
- rule: Sandbox mounts a file system
  desc: Code in a sandbox tried to mount something, which is how most escapes reach the node's files.
  condition: >
    (evt.type in (mount, move_mount, fsmount, pivot_root)
      or (paddock_exec and (proc.name = pivot_root or (proc.name = mount and proc.args contains /))))
    and paddock_workload
  output: >-
    A sandbox tried to mount a file system | call=%evt.type target=%evt.arg.dir
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: CRITICAL
  tags: [paddock, mitre_privilege_escalation, T1611]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

- rule: Sandbox changes namespace
  desc: Code in a sandbox tried to enter a kernel namespace, or to make one.
  condition: >
    (evt.type = setns
      or (evt.type in (unshare, clone) and evt.arg.flags contains CLONE_NEW)
      or (paddock_exec and proc.name in (nsenter, unshare) and not proc.args in ("--help", "--version")))
    and paddock_workload
  output: >-
    A sandbox tried to change namespace | call=%evt.type
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: CRITICAL
  tags: [paddock, mitre_privilege_escalation, T1611]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

- rule: Sandbox traces a process
  desc: Code in a sandbox tried to trace a process. Debuggers do so too.
  condition: >
    (evt.type = ptrace or (paddock_exec and proc.name in (ltrace, strace)))
    and paddock_workload
  output: >-
    A sandbox tried to trace a process | call=%evt.type
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: WARNING
  tags: [paddock, mitre_privilege_escalation, T1055.008]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

- rule: Sandbox loads a kernel module
  desc: Code in a sandbox tried to load code into the node's kernel.
  condition: >
    (evt.type in (init_module, finit_module)
      or (paddock_exec and proc.name in (insmod, modprobe) and not paddock_package_script))
    and paddock_workload
  output: >-
    A sandbox tried to load a kernel module | call=%evt.type
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: CRITICAL
  tags: [paddock, mitre_persistence, T1547.006]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

- rule: Sandbox writes a kernel hook
  desc: Code in a sandbox tried to write a file that makes the kernel run a program, or stop the node.
  condition: >
    paddock_open and evt.is_open_write = true
    and (fd.name in (/proc/sys/kernel/core_pattern, /proc/sys/kernel/modprobe, /proc/sysrq-trigger, /sys/kernel/uevent_helper)
      or fd.name endswith /release_agent)
    and paddock_workload
  output: >-
    A sandbox tried to write a kernel hook | file=%fd.name
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: CRITICAL
  tags: [paddock, mitre_privilege_escalation, T1611]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

# The socket is normally absent, and a connect that failed has no fd.name.
- rule: Sandbox dials a runtime socket
  desc: Code in a sandbox tried to reach a container runtime, which could start a privileged container for it.
  condition: >
    evt.type = connect
    and (evt.arg.addr endswith docker.sock or evt.arg.addr endswith dockershim.sock or evt.arg.addr endswith cri-dockerd.sock
      or evt.arg.addr endswith containerd.sock or evt.arg.addr endswith containerd.sock.ttrpc
      or evt.arg.addr endswith crio.sock or evt.arg.addr endswith podman.sock)
    and paddock_workload
  output: >-
    A sandbox dialled a runtime socket | connection=%fd.name address=%evt.arg.addr
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: WARNING
  tags: [paddock, mitre_execution, T1609]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

# The program's path catches a shell under a link, and its name catches BusyBox's.
- rule: Sandbox starts a reverse shell
  desc: A shell started in a sandbox with a network connection as its standard input.
  condition: >
    paddock_exec and proc.stdin.type in (ipv4, ipv6)
    and (proc.name in (paddock_shells) or proc.exepath endswith /bash or proc.exepath endswith /dash or proc.exepath endswith /zsh)
    and paddock_workload
  output: >-
    A sandbox started a reverse shell | connection=%proc.stdin.name
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: CRITICAL
  tags: [paddock, mitre_execution, T1059.004]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

- rule: Sandbox dials the Kubernetes API
  desc: Code in a sandbox tried to reach the cluster's API server.
  condition: >
    ((evt.type = connect
        and (fd.sip in (paddock_kubernetes_api_addresses) or evt.arg.addr in (paddock_kubernetes_api_endpoints)
          or evt.arg.addr contains "127.0.64.43:"))
      or (paddock_fetch and proc.args contains kubernetes.default))
    and paddock_workload
  output: >-
    A sandbox dialled the Kubernetes API | connection=%fd.name address=%evt.arg.addr
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: WARNING
  tags: [paddock, mitre_discovery, T1613]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

- rule: Sandbox dials a metadata address
  desc: Code in a sandbox tried to reach an address at which a cloud hands out the node's credentials.
  condition: >
    ((evt.type = connect and (fd.sip in (paddock_metadata_addresses) or paddock_metadata_dialled))
      or (paddock_fetch and paddock_metadata_named))
    and paddock_workload
  output: >-
    A sandbox dialled a metadata address | connection=%fd.name address=%evt.arg.addr
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: ERROR
  tags: [paddock, mitre_credential_access, T1552.005]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

- rule: Sandbox runs a crypto miner
  desc: A program started in a sandbox with a miner's name, or with a mining pool's URL.
  condition: >
    paddock_exec
    and (proc.name in (paddock_miners)
      or proc.args icontains "stratum+tcp://" or proc.args icontains "stratum+ssl://" or proc.args icontains "stratum+tls://"
      or proc.args icontains "stratum1+tcp://" or proc.args icontains "stratum2+tcp://")
    and paddock_workload
  output: >-
    A sandbox ran a crypto miner | program=%proc.exepath
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: CRITICAL
  tags: [paddock, mitre_impact, T1496]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

# evt.arg.pid would be the name of the host's process 1. Signal 0 only asks whether a process exists.
- rule: Sandbox tampers with the guest
  desc: Code in a sandbox tried to change or signal process 1, which is normally Paddock's guest.
  condition: >
    ((paddock_open and evt.is_open_write = true and (fd.name startswith /.paddock/ or fd.name = /proc/1/mem)
        and not proc.exepath in (/paddock-guest, /.paddock/paddock-guest))
      or (evt.type = kill and (evt.args contains "pid=1(" or evt.args contains "pid=1 ")
        and not evt.args contains "sig=0" and not proc.vpid = 1))
    and paddock_workload
  output: >-
    A sandbox tampered with the guest | call=%evt.type file=%fd.name
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: WARNING
  tags: [paddock, mitre_defense_evasion, T1562.001]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

# Hooks and Kata's wrappers are scripts, so their shell's first argument is a path.
- rule: Sandbox runtime spawns a shell
  desc: A host process of gVisor or Kata started a shell, so code may have left its sandbox.
  condition: >
    paddock_exec and proc.name in (paddock_shells) and not proc.args startswith /
    and paddock_sandbox_runtime
  output: >-
    A sandbox's runtime spawned a shell | program=%proc.exepath parent=%proc.pname
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: EMERGENCY
  tags: [paddock, mitre_privilege_escalation, T1611, host]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}

# The sentry, the gofer and virtiofsd open a sandbox's own files, under the paths that the sandbox sees.
# So an open must succeed, and paths that ordinary images have count only for a VMM.
- rule: Sandbox runtime opens a host secret
  desc: A host process of gVisor or Kata opened the node's credentials, so code may have left its sandbox.
  condition: >
    paddock_open and evt.failed = false
    and (fd.name startswith /var/lib/kubelet/pki/ or fd.name = /var/lib/kubelet/kubeconfig
      or fd.name startswith /etc/kubernetes/ or fd.name startswith /var/lib/etcd/
      or (paddock_vmm and (fd.name in (/etc/shadow, /etc/gshadow) or fd.name startswith /etc/ssh/ssh_host_ or fd.name contains /.ssh/)))
    and paddock_sandbox_runtime
  output: >-
    A sandbox's runtime opened a host secret | file=%fd.name
    command=%proc.cmdline namespace=%k8s.ns.name pod=%k8s.pod.name pod_uid=%k8s.pod.uid container=%container.id
  priority: EMERGENCY
  tags: [paddock, mitre_privilege_escalation, T1611, host]
  exceptions:
    - {name: namespaces, fields: k8s.ns.name, comps: in, values: []}
    - {name: programs, fields: [k8s.ns.name, proc.exepath], values: []}
