apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "{{.ControlPlaneIP}}"}
nodeRegistration: {name: {{.Node}}, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: paddock-lab
kubernetesVersion: v{{.KubernetesVersion}}
certificatesDir: {{.State}}/pki
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: "{{.ServiceCIDR}}"}
apiServer: {certSANs: [127.0.0.1]}
