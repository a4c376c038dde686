# GKE Sandbox supplies the class gvisor, and takes no seccomp profiles.
global:
  seccomp:
    enabled: false
isolation:
  runtimeClasses:
    gvisor:
      create: false
# Dataplane V2 spends an identity on each set of labels, and GKE undoes edits to its filter.
controller:
  uniqueLabels: false
# For GKE's own gateway, if you name one.
httproute:
  backendTLS: false
  timeouts: false
  gkePolicies: true
