apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: {{.State}}/pki/ca.crt
{{- if .Emulated}}
cgroupDriver: systemd
# Paddock's own parts stay off the slow machine. The class gvisor tolerates this.
registerWithTaints: [{key: paddock.dev/sandboxes, effect: NoSchedule}]
{{- else}}
cgroupDriver: cgroupfs
{{- end}}
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxPods: 500
kubeAPIQPS: 500
kubeAPIBurst: 1000
volumePluginDir: /var/lib/kubelet/volume-plugins
featureGates: {ImageVolume: true}
clusterDNS: ["{{.DNSIP}}"]
clusterDomain: cluster.local
resolvConf: /dev/null
# An image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
