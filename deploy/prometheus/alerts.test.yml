# promtool test rules deploy/prometheus/alerts.test.yml
# In each case, server "bad" has the fault and server "good" comes close to it.
rule_files: [alerts.yml]

tests:
  - name: a server stays down, and another only restarts
    interval: 1m
    input_series:
      - {series: 'up{job="tokpin", instance="bad"}', values: 1 0 0 0}
      - {series: 'up{job="tokpin", instance="good"}', values: 1 1 1 0}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinDown"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinDown"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="TokpinDown", instance="bad"}', value: 1}]

  - name: no server is left
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinDown"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="TokpinDown"}', value: 1}]

  - name: an artifact fails its check
    interval: 1m
    input_series:
      - {series: 'tokpin_requests_total{instance="bad", code="DATA_LOSS"}', values: 0 0 1 1}
      - {series: 'tokpin_requests_total{instance="good", code="DATA_LOSS"}', values: 0x3}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinCorruptArtifact"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="TokpinCorruptArtifact", instance="bad"}', value: 1}]

  - name: the server's faults count, and callers' faults do not
    interval: 1m
    input_series:
      - {series: 'tokpin_requests_total{instance="bad", code="OK"}', values: 0+980x10}
      - {series: 'tokpin_requests_total{instance="bad", code="INTERNAL"}', values: 0+20x10}
      - {series: 'tokpin_requests_total{instance="good", code="INVALID_ARGUMENT"}', values: 0+995x10}
      - {series: 'tokpin_requests_total{instance="good", code="INTERNAL"}', values: 0+5x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinErrors"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="TokpinErrors", instance="bad"}', value: 1}]

  - name: a pin fails now, not long ago
    interval: 1m
    input_series:
      - {series: 'tokpin_pin_failures_total{instance="bad"}', values: 0x8 1}
      - {series: 'tokpin_pin_failures_total{instance="good"}', values: 0 1x8}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinPinFailures"})
        eval_time: 9m
        exp_samples: [{labels: '{alertname="TokpinPinFailures", instance="bad"}', value: 1}]

  - name: load is shed
    interval: 1m
    input_series:
      - {series: 'tokpin_requests_total{instance="bad", code="OK"}', values: 0+980x10}
      - {series: 'tokpin_requests_total{instance="bad", code="RESOURCE_EXHAUSTED"}', values: 0+20x10}
      - {series: 'tokpin_requests_total{instance="good", code="OK"}', values: 0+995x10}
      - {series: 'tokpin_requests_total{instance="good", code="RESOURCE_EXHAUSTED"}', values: 0+5x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinOverloaded"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="TokpinOverloaded", instance="bad"}', value: 1}]

  - name: counts are slow
    interval: 1m
    input_series:
      - {series: 'tokpin_request_duration_seconds_bucket{instance="bad", method="Count", le="0.1"}', values: 0+980x15}
      - {series: 'tokpin_request_duration_seconds_bucket{instance="bad", method="Count", le="1"}', values: 0+1000x15}
      - {series: 'tokpin_request_duration_seconds_bucket{instance="bad", method="Count", le="+Inf"}', values: 0+1000x15}
      - {series: 'tokpin_request_duration_seconds_bucket{instance="good", method="Count", le="0.1"}', values: 0+995x15}
      - {series: 'tokpin_request_duration_seconds_bucket{instance="good", method="Count", le="1"}', values: 0+1000x15}
      - {series: 'tokpin_request_duration_seconds_bucket{instance="good", method="Count", le="+Inf"}', values: 0+1000x15}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinSlowCounts"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TokpinSlowCounts", instance="bad"}', value: 1}]

  - name: workers die again and again, not once
    interval: 1m
    input_series:
      - {series: 'tokpin_worker_restarts_total{instance="bad"}', values: 0+1x15}
      - {series: 'tokpin_worker_restarts_total{instance="good"}', values: 0x7 1x7}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinWorkersRestarting"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TokpinWorkersRestarting", instance="bad"}', value: 1}]

  - name: the store stays down, not for a moment
    interval: 1m
    input_series:
      - {series: 'tokpin_store_errors_total{instance="bad"}', values: 0+6x10}
      - {series: 'tokpin_store_errors_total{instance="good"}', values: 0x8 3 3}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname="TokpinStoreUnreachable"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="TokpinStoreUnreachable", instance="bad"}', value: 1}]
