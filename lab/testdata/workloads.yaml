apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: lab-test}
handler: runsc
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: python
  labels: {app: python}
spec:
  runtimeClassName: lab-test
  nodeSelector: {kubernetes.io/hostname: lab}
  terminationGracePeriodSeconds: 1
  securityContext: {runAsUser: 1000}
  containers:
    - name: main
      image: paddock.local/python:lab
      command: [sleep, "3600"]
      securityContext: {readOnlyRootFilesystem: true}
      volumeMounts:
        - {name: data, mountPath: /data}
        - {name: tools, mountPath: /tools}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: data}
    - name: tools
      image: {reference: "busybox:1.36"}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels: {app: web}
spec:
  nodeSelector: {kubernetes.io/hostname: lab-2}
  terminationGracePeriodSeconds: 1
  containers:
    - name: main
      image: busybox:1.36
      command: [sh, -c, "echo hello | tee /tmp/index.html; exec httpd -f -h /tmp"]
      volumeMounts:
        - {name: kubelet, mountPath: /kubelet, mountPropagation: HostToContainer}
  volumes:
    - name: kubelet
      hostPath: {path: /var/lib/kubelet}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
    - port: 80
