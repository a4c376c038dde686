# Kata Containers on QEMU, with the handler and node label that kata-deploy sets up.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata-qemu
handler: kata-qemu
overhead:
  podFixed:
    cpu: 250m
    memory: 320Mi
scheduling:
  nodeSelector:
    katacontainers.io/kata-runtime: "true"
