# Paddock's rules as a ConfigMap, and the intake of alerts, for a Falco that you install in the namespace falco
# with the values in falco-rules/chart/values.yaml.
falco:
  rules: true
  namespace: falco
node:
  detection:
    falcoHTTP: true
