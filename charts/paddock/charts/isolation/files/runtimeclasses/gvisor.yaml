# gVisor. The overhead covers an idle sandbox's kernel and file proxy. No label marks
# gVisor nodes everywhere, so add a node selector if only some nodes have it.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: gvisor
handler: runsc
overhead:
  podFixed:
    memory: 48Mi
scheduling:
  tolerations:
    - key: paddock.dev/sandboxes
      operator: Exists
      effect: NoSchedule
