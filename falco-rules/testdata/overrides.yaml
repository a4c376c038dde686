# What an operator would append. The Falco workflow loads it after the rules.
- list: paddock_kubernetes_api_addresses
  items: ['"192.0.2.1"']
  override: {items: append}

- rule: Sandbox traces a process
  exceptions:
    - {name: namespaces, values: [agent-debugging]}
    - {name: programs, values: [[agent-ci, /usr/bin/gdb]]}
  override: {exceptions: append}
