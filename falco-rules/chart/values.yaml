# For Falco's own chart. Install Paddock with falco.rules, falco.namespace and node.detection.falcoHTTP set.
falco:
  # Ours load before rules.d, so that customRules can append to them.
  rules_files: [/etc/falco/falco_rules.yaml, /etc/paddock/rules, /etc/falco/falco_rules.local.yaml, /etc/falco/rules.d]
  # Otherwise a stock rule that matches first hides ours.
  rule_matching: all
  json_output: true
  json_include_tags_property: true
  json_include_output_fields_property: true
  http_output:
    enabled: true
    url: https://paddock-node-falco.agent-sandbox-system.svc:8443/
    # Paddock's node agent writes this self-signed certificate and its key on each host.
    mtls: true
    ca_cert: /etc/paddock/credential/falco.pem
    client_cert: /etc/paddock/credential/falco.pem
    client_key: /etc/paddock/credential/falco.pem

mounts:
  volumes:
    - {name: paddock-rules, configMap: {name: paddock-falco-rules}}
    # The folder, because Falco may start before the file exists.
    - {name: paddock-credential, hostPath: {path: /run/paddock/falco, type: DirectoryOrCreate}}
  volumeMounts:
    - {name: paddock-rules, mountPath: /etc/paddock/rules, readOnly: true}
    - {name: paddock-credential, mountPath: /etc/paddock/credential, readOnly: true}

# Falco's own default leaves out tainted nodes, such as those that are kept for sandboxes.
tolerations: [{operator: Exists}]
