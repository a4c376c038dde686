apiVersion: v2
name: paddock
description: Isolated sandboxes for AI agents, serving the agent-sandbox API
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
home: https://github.com/paddock-sandbox/paddock
# The subcharts are in charts/, so there is nothing to download.
dependencies:
  - name: controller
    version: 0.1.0
    condition: controller.enabled
  - name: router
    version: 0.1.0
    condition: router.enabled
  - name: egress
    version: 0.1.0
    condition: egress.enabled
  - name: node
    version: 0.1.0
    condition: node.enabled
  - name: isolation
    version: 0.1.0
    condition: isolation.enabled
  - name: builder
    version: 0.1.0
