# In place of values.yaml, for Falco 0.42 and 0.43 (charts 7 and 8). Falco 0.44 has no gRPC output.
# Install Paddock with falco.rules and falco.namespace set, and node.detection.falcoSocket=/run/falco/falco.sock.
falco:
  # Ours load before rules.d, so that customRules can append to them.
  rules_files: [/etc/falco/falco_rules.yaml, /etc/paddock/rules, /etc/falco/falco_rules.local.yaml, /etc/falco/rules.d]
  # Otherwise a stock rule that matches first hides ours.
  rule_matching: all
  grpc:
    enabled: true
    # The chart mounts this folder from the host.
    bind_address: unix:///run/falco/falco.sock
  grpc_output:
    enabled: true

mounts:
  volumes:
    - {name: paddock-rules, configMap: {name: paddock-falco-rules}}
  volumeMounts:
    - {name: paddock-rules, mountPath: /etc/paddock/rules, readOnly: true}

# Falco's own default leaves out tainted nodes, such as those that are kept for sandboxes.
tolerations: [{operator: Exists}]
