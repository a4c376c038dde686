apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:coredns"}
rules:
  - {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:coredns"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:coredns"}
subjects:
  - {kind: ServiceAccount, name: coredns, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    cluster.local in-addr.arpa {
      errors
      ready
      kubernetes cluster.local in-addr.arpa {
        pods insecure
      }
    }
    {{.RegistryHost}} {
      template IN A {
        answer "{{.RegistryHost}}. 30 IN A {{.ControlPlaneIP}}"
      }
      template ANY ANY {
        rcode NOERROR
      }
    }
    example.test {
      file /etc/coredns/example.test
    }
    . {
      template ANY ANY {
        rcode NXDOMAIN
      }
    }
  example.test: |
    $ORIGIN example.test.
    $TTL 30
    @        IN SOA ns hostmaster 1 3600 600 86400 30
    allowed  IN A {{.PublicIP}}
    other    IN A {{.PublicIP}}
    a.wild   IN A {{.PublicIP}}
    b.a.wild IN A {{.PublicIP}}
    git      IN A {{.PublicIP}}
    python   IN A {{.PublicIP}}
    npm      IN A {{.PublicIP}}
    go       IN A {{.PublicIP}}
    chat     IN A {{.PublicIP}}
    echo     IN A {{.PublicIP}}
    private  IN A {{.PrivateIP}}
    private-python IN A {{.PublicIP}}
---
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
  labels: {k8s-app: kube-dns}
spec:
  clusterIP: {{.DNSIP}}
  internalTrafficPolicy: Local
  selector: {k8s-app: kube-dns}
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
---
# Each node answers its own pods, so DNS outlasts the drain or loss of any other.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: coredns
  namespace: kube-system
  labels: {k8s-app: kube-dns}
spec:
  selector:
    matchLabels: {k8s-app: kube-dns}
  template:
    metadata:
      labels: {k8s-app: kube-dns}
    spec:
      serviceAccountName: coredns
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
      containers:
        - name: coredns
          image: paddock.local/coredns:lab
          args: [-conf, /etc/coredns/Corefile]
          resources:
            requests: {cpu: 50m}
          startupProbe:
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 1
            failureThreshold: 300
          volumeMounts:
            - {name: config, mountPath: /etc/coredns}
      volumes:
        - name: config
          configMap: {name: coredns}
