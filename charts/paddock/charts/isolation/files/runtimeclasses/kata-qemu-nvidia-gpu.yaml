# Kata Containers on QEMU with an NVIDIA GPU passed through, as kata-deploy sets it up.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata-qemu-nvidia-gpu
handler: kata-qemu-nvidia-gpu
overhead:
  podFixed:
    cpu: "1"
    memory: 10240Mi
scheduling:
  nodeSelector:
    katacontainers.io/kata-runtime: "true"
