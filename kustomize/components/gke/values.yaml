# GKE Sandbox supplies the class gvisor, and takes no seccomp profiles.
global:
  seccomp:
    enabled: false
isolation:
  runtimeClasses:
    gvisor:
      create: false
