groups:
  - name: tokpin
    rules:
      - alert: TokpinDown
        expr: up{job="tokpin"} == 0 or absent(up{job="tokpin"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A tokpin server does not answer, or none is left to scrape.

      - alert: TokpinCorruptArtifact
        expr: sum by (instance) (rate(tokpin_requests_total{code="DATA_LOSS"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A stored tokenizer failed its check and is not served. Restore it; the server's log names it.

      # Only the server's own faults count: a caller's bad input is no reason to wake anyone.
      - alert: TokpinErrors
        expr: |
          sum by (instance) (rate(tokpin_requests_total{code=~"INTERNAL|UNKNOWN|UNAVAILABLE"}[5m]))
            / sum by (instance) (rate(tokpin_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of calls fail through a fault of the server or its store. Read the server's log.

      - alert: TokpinPinFailures
        expr: sum by (instance) (rate(tokpin_pin_failures_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A client asks for a digest that the store lacks. Run `tokpin lock --check` with its lock file.

      - alert: TokpinOverloaded
        expr: |
          sum by (instance) (rate(tokpin_requests_total{code="RESOURCE_EXHAUSTED"}[5m]))
            / sum by (instance) (rate(tokpin_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of calls are turned away. Add replicas or workers.

      - alert: TokpinSlowCounts
        expr: |
          histogram_quantile(0.99,
            sum by (instance, le) (rate(tokpin_request_duration_seconds_bucket{method="Count"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of Count calls take over 100 ms. Look at CPU throttling and request sizes.

      - alert: TokpinWorkersRestarting
        expr: sum by (instance) (increase(tokpin_worker_restarts_total[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Workers keep dying. Look at the memory limit first.

      - alert: TokpinStoreUnreachable
        expr: sum by (instance) (rate(tokpin_store_errors_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store fails. Loaded tokenizers are still served; new versions are not.
