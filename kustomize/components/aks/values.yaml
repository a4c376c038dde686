# AKS Pod Sandboxing supplies a Kata class, and no gVisor. Its handler takes no pod annotations, so Kata ignores
# seccomp profiles there.
global:
  seccomp:
    enabled: false
  runtime:
    default: kata-vm-isolation
    allowed:
      - {name: kata-vm-isolation, kind: kata}
isolation:
  runtimeClasses:
    gvisor:
      create: false
