# The controller fills this with the key that certifies the node agents. It is made
# here because the right to create Secrets yields any service account's token.
apiVersion: v1
kind: Secret
metadata:
  name: paddock-node-authority
  namespace: {{ .Release.Namespace | quote }}
  # Running sandboxes outlive the release, and hand their files only to an agent that this key has certified.
  annotations: {helm.sh/resource-policy: keep}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
    {{- include "paddock.selector" . | nindent 4 }}
type: Opaque
