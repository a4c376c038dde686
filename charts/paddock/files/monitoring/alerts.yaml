# One group for each part. The chart leaves out those of parts that are off.
groups:
  - name: paddock-controller
    rules:
      - alert: PaddockControllerDown
        expr: absent(paddock_claims)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no claim is served.
          description: Run `paddock doctor`, and read the log of the Deployment paddock-controller.
      - alert: PaddockWarmClaimsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(paddock_claim_ready_seconds_bucket{launch="warm"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Warm claims take over a second at the 99th percentile.
          description: Check the API server's latency, and whether pools are running dry.
      - alert: PaddockPoolEmpty
        expr: max by (pool_namespace, pool) (paddock_pool_ready) == 0 and max by (pool_namespace, pool) (paddock_pool_size) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The pool {{ $labels.pool_namespace }}/{{ $labels.pool }} has no ready spare, so its claims start cold.
          description: Run `paddock doctor`. If nothing is stuck, raise the pool's replicas.
      - alert: PaddockClaimsStuck
        expr: max(paddock_claims{state="stuck"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some claims cannot get a sandbox without help.
          description: "`kubectl get sandboxclaims -A -o wide` gives the cause of each."
      - alert: PaddockFilesLost
        expr: sum(increase(paddock_losses_total{reason="FilesLost"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A sandbox has lost its files.
          description: "`kubectl get events -A --field-selector reason=FilesLost` gives the cause."
  - name: paddock-router
    rules:
      - alert: PaddockRouterDown
        expr: absent(paddock_router_open_requests)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No router answers, so no sandbox can be reached.
          description: Run `paddock doctor`, and read the log of the Deployment paddock-router.
      - alert: PaddockRouterFailing
        expr: sum(rate(paddock_router_requests_total{result=~"Internal|Unreachable"}[5m])) / sum(rate(paddock_router_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests fail on the way to their sandbox.
          description: The router's audit log names the sandboxes and ports.
      - alert: PaddockAuditLinesLost
        expr: sum(increase(paddock_router_audit_lines_lost_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The router's audit log has gaps.
          description: Its node does not take log lines fast enough. Add replicas, or check the node's disk.
  - name: paddock-egress
    rules:
      - alert: PaddockEgressDown
        expr: absent(paddock_egress_open_connections)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No egress replica answers, so no new sandbox passes its fence check.
          description: Run `paddock doctor`, and read the log of the Deployment paddock-egress.
  # These are silent in a release that has no detection.
  - name: paddock-detection
    rules:
      - alert: PaddockSandboxHostile
        expr: sum(increase(paddock_alerts_total{priority=~"Critical|Alert|Emergency"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A sandbox has matched a rule of priority Critical or higher.
          description: Run `paddock alerts -A`.
      - alert: PaddockSandboxesUnwatched
        expr: max_over_time(paddock_node_gvisor_sandboxes{state="unwatched"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A node cannot watch inside its gVisor sandboxes.
          description: Read the log of that node's agent, and check node.runscDir and node.runscRoot.
