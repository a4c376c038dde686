rule_files: [../../../charts/paddock/files/monitoring/alerts.yaml]
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'paddock_claims{state="stuck"}', values: 0x30}
      - {series: 'paddock_claim_ready_seconds_bucket{launch="warm", le="1"}', values: 0+100x30}
      - {series: 'paddock_claim_ready_seconds_bucket{launch="warm", le="+Inf"}', values: 0+100x30}
      - {series: 'paddock_pool_size{pool_namespace="a", pool="cold"}', values: 0x30}
      - {series: 'paddock_pool_ready{pool_namespace="a", pool="cold"}', values: 0x30}
      - {series: 'paddock_router_requests_total{result="Forwarded"}', values: 0+100x30}
      - {series: 'paddock_router_requests_total{result="Unreachable"}', values: 0+1x30}
      - {series: paddock_router_audit_lines_lost_total, values: 5x30}
      - {series: paddock_router_open_requests, values: 0x30}
      - {series: paddock_egress_open_connections, values: 0x30}
      - {series: 'paddock_alerts_total{priority="Warning"}', values: 0+1x30}
      - {series: 'paddock_node_gvisor_sandboxes{state="unwatched"}', values: 0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25m}
  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'paddock_claims{state="stuck"}', values: 1x30}
      - {series: 'paddock_claim_ready_seconds_bucket{launch="warm", le="1"}', values: 0+90x30}
      - {series: 'paddock_claim_ready_seconds_bucket{launch="warm", le="5"}', values: 0+100x30}
      - {series: 'paddock_claim_ready_seconds_bucket{launch="warm", le="+Inf"}', values: 0+100x30}
      - {series: 'paddock_pool_size{pool_namespace="a", pool="dry"}', values: 2x30}
      - {series: 'paddock_pool_ready{pool_namespace="a", pool="dry"}', values: 0x30}
      - {series: 'paddock_router_requests_total{result="Forwarded"}', values: 0+100x30}
      - {series: 'paddock_router_requests_total{result="Unreachable"}', values: 0+10x30}
      - {series: paddock_router_audit_lines_lost_total, values: 0+1x30}
      - {series: 'paddock_alerts_total{priority="Critical"}', values: 0+1x30}
      - {series: 'paddock_node_gvisor_sandboxes{state="unwatched"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 25m, exp_samples: [{value: 9}]}
      - {expr: 'count(ALERTS{alertstate="firing", alertname="PaddockControllerDown"})', eval_time: 45m, exp_samples: [{value: 1}]}
