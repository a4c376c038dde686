# Templates may name Kata's two classes for QEMU, which kata-deploy creates. gVisor stays the default.
global:
  runtime:
    allowed:
      - {name: gvisor, kind: gvisor}
      - {name: kata-qemu, kind: kata}
      - {name: kata-qemu-runtime-rs, kind: kata}
