# Values for EKS, with a node group of AL2023 that has the label paddock.dev/sandboxes=true. Not run on EKS.
global:
  installer:
    nodeSelector: {paddock.dev/sandboxes: "true"}
