# A sandbox outside any pool, with a volume that outlives its pod.
# Set operatingMode to Suspended to remove the pod and keep the files.
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata:
  name: notebook
  annotations:
    paddock.dev/guest: inject
    paddock.dev/entrypoint: skip
spec:
  operatingMode: Running
  podTemplate:
    spec:
      # fsGroup lets this user write to the volume.
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: python
          image: docker.io/library/python:3.13-slim
          workingDir: /workspace
          env:
            - {name: HOME, value: /workspace}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - name: workspace
              mountPath: /workspace
  # Becomes the PersistentVolumeClaim workspace-notebook, which is deleted with the Sandbox.
  volumeClaimTemplates:
    - metadata:
        name: workspace
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
