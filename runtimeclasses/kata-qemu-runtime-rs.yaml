# Kata Containers on QEMU with the Rust shim, which is Kata 4's default. It has the handler and node label that kata-deploy sets up.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata-qemu-runtime-rs
handler: kata-qemu-runtime-rs
overhead:
  podFixed:
    cpu: 250m
    memory: 320Mi
scheduling:
  nodeSelector:
    katacontainers.io/kata-runtime: "true"
