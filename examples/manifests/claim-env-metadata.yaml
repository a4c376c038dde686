# A claim that adds to its pod. Needs pool.yaml.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: report-session
spec:
  warmPoolRef:
    name: python
  # Labels and annotations also reach a warm pod. Labels need an allowed domain.
  additionalPodMetadata:
    labels:
      sandbox.users.io/team: research
    annotations:
      example.com/ticket: "4711"
  # A running pod can't take new variables, so these make the sandbox start cold.
  env:
    - name: REPORT_FORMAT
      value: csv
