# Values for k3s, with gVisor on every node. Not run on k3s.
global:
  installer:
    nodeSelector: {kubernetes.io/os: linux}
