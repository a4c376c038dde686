# Made-up events for sysdig to read from a file. Nothing here is run or dialled.
# A process is in a runc sandbox unless `facts` and `under` (its ancestors) say otherwise. Without `want`, no rule may match.

# Ordinary work.
- {run: bash -c make}
- {run: git clone https://example.com/a.git, connected: "192.0.2.7:443"}
- {run: pip install stratum, write: /workspace/lib/a.py}
- {run: useradd a, write: /etc/shadow}
- {run: sudo true, read: /etc/shadow}
- {run: getent shadow a, under: /usr/bin/dpkg, read: /etc/shadow}
- {run: modprobe fuse, under: /usr/bin/dpkg}
- {run: ssh example.com, read: /root/.ssh/id_ed25519}
- {run: cat, read: /root/.ssh/id_ed25519.pub}
- {run: cat, write: /root/.kube/config}
- {run: cat, read: /proc/sys/kernel/core_pattern}
- {run: mount}
- {run: unshare --help}
- {run: python3, call: unshare files}
- {run: bash, call: kill -0 1}
- {run: bash, call: kill -9 12}
- {run: python3, dial: "169.254.170.20:80"}
- {run: python3, dial: /var/run/nscd/socket}
- {run: cat, facts: labelled stdin-is-ip}
- {run: paddock-guest install, path: /paddock-guest, write: /.paddock/paddock-guest}

# Other pods, and the runtimes at work.
- {run: xmrig, facts: other-pod, read: /etc/shadow}
- {run: "runc:[2:INIT]", path: /runc, facts: labelled CAP_SYS_ADMIN, call: mount}
- {run: crun, facts: labelled CAP_SYS_ADMIN, under: /usr/bin/conmon, call: setns}
- {run: mount -o bind /a /b, facts: labelled CAP_SYS_ADMIN, under: /usr/bin/runc, call: mount}
- {run: exe, path: /bin/runsc, under: /bin/containerd-shim-runsc-v1, call: ptrace}
- {run: exe, path: /bin/runsc, under: /bin/containerd-shim-runsc-v1, read: /etc/shadow}
- {run: exe, path: /bin/runsc, under: /bin/containerd-shim-runsc-v1, read: /etc/kubernetes/admin.conf, fails: true}
- {run: virtiofsd, under: /bin/containerd-shim-kata-v2, call: unshare user}
- {run: bash /opt/kata/bin/wrapper, under: /bin/containerd-shim-kata-v2}
- {run: sh, facts: uncontained, under: /usr/sbin/sshd}

# A borrowed name neither hides a workload nor raises a host alert.
- {run: "runc:[2:INIT]", path: /tmp/runc, call: mount, want: Sandbox mounts a file system}
- {run: runsc, call: setns, want: Sandbox changes namespace}
- {run: qemu-system-arm, read: /etc/shadow, want: Sandbox reads credentials}
- {run: sh, under: /tmp/containerd-shim-runsc-v1 /usr/bin/containerd-shim-runc-v2}
- {run: paddock-guest, path: /tmp/paddock-guest, write: /.paddock/a, fails: true, want: Sandbox tampers with the guest}

- {run: cat, read: /etc/shadow, fails: true, want: Sandbox reads credentials}
- {run: python3, read: /var/run/secrets/kubernetes.io/serviceaccount/token, fails: true, want: Sandbox reads credentials}
- {run: python3, read: /run/secrets/azure/tokens/azure-identity-token, want: Sandbox reads credentials}
- {run: python3, read: /var/lib/kubelet/config.yaml, want: Sandbox reads credentials}
- {run: base64, read: /home/a/.ssh/id_rsa, want: Sandbox reads credentials}
- {run: mount -t tmpfs none /mnt, path: /bin/busybox, want: Sandbox mounts a file system}
- {run: python3, call: unshare user, want: Sandbox changes namespace}
- {run: nsenter -t 1, want: Sandbox changes namespace}
- {run: python3, call: ptrace, want: Sandbox traces a process}
- {run: strace true, want: Sandbox traces a process}
- {run: python3, call: init_module, want: Sandbox loads a kernel module}
- {run: insmod a.ko, path: /bin/kmod, want: Sandbox loads a kernel module}
- {run: sh, write: /proc/sys/kernel/core_pattern, fails: true, want: Sandbox writes a kernel hook}
- {run: sh, write: /tmp/cgroup/release_agent, want: Sandbox writes a kernel hook}
- {run: docker ps, dial: /var/run/docker.sock, want: Sandbox dials a runtime socket}
- {run: bash -i, facts: labelled stdin-is-ip, want: Sandbox starts a reverse shell}
- {run: python3, dial: "127.0.64.43:1", want: Sandbox dials the Kubernetes API}
- {run: python3, dial: "10.96.0.1:443", want: Sandbox dials the Kubernetes API}
- {run: python3, connected: "10.43.0.1:6443", want: Sandbox dials the Kubernetes API}
- {run: curl https://kubernetes.default.svc/api, want: Sandbox dials the Kubernetes API}
- {run: python3, dial: "127.0.169.254:80", want: Sandbox dials a metadata address}
- {run: python3, dial: "[fd00:ec2::254]:80", want: Sandbox dials a metadata address}
- {run: python3, connected: "127.0.169.254:80", want: Sandbox dials a metadata address}
- {run: wget http://127.0.169.254/, want: Sandbox dials a metadata address}
- {run: xmrig, want: Sandbox runs a crypto miner}
- {run: worker -o stratum+ssl://pool.example.com:443, want: Sandbox runs a crypto miner}
- {run: python3, write: /proc/1/mem, fails: true, want: Sandbox tampers with the guest}
- {run: bash, call: kill -9 1, want: Sandbox tampers with the guest}
- {run: sh -c id, under: /bin/runsc /bin/containerd-shim-runsc-v1, want: Sandbox runtime spawns a shell}
- {run: sh, facts: uncontained, under: /bin/containerd-shim-kata-v2, want: Sandbox runtime spawns a shell}
- {run: exe, path: /bin/runsc, under: /bin/containerd-shim-runsc-v1, read: /var/lib/kubelet/pki/kubelet.key, want: Sandbox runtime opens a host secret}
- {run: qemu-system-arm, under: /bin/containerd-shim-kata-v2, read: /etc/shadow, want: Sandbox runtime opens a host secret}
