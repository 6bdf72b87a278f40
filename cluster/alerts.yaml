# docs/runbook.md has an entry for each alert.
groups:
  - name: firstword
    rules:
      - alert: FirstwordFirstPacketSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, job, model, le) (rate(firstword_first_packet_seconds_bucket[5m])))
            > on (namespace, job) group_left ()
          1.5 * max by (namespace, job) (firstword_first_packet_target_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: First-packet p99 of {{ $labels.model }} is over 1.5 times its target.
      - alert: FirstwordRtfHigh
        expr: max by (namespace, job, model, stage) (avg_over_time(firstword_rtf[2m])) > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} of {{ $labels.model }} has an RTF over 0.8.
      - alert: FirstwordErrors
        expr: |
          sum by (namespace, job, model) (rate(firstword_errors_total[5m]))
            / sum by (namespace, job, model) (rate(firstword_utterances_total[5m])) > 0.001
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Over 0.1% of the utterances of {{ $labels.model }} fail.
      - alert: FirstwordBreakerOpen
        # Half open too: a replica that keeps failing its probes goes to and fro.
        expr: max by (namespace, job, model, target) (firstword_breaker_state) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The breaker of {{ $labels.model }} ({{ $labels.target }}) is not closed.
      - alert: FirstwordUnderruns
        expr: |
          sum by (namespace, job, model) (rate(firstword_underruns_total[5m]))
            / sum by (namespace, job, model) (rate(firstword_utterances_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Listeners of {{ $labels.model }} hear gaps in over 1% of utterances.
      - alert: FirstwordRefusals
        # Not for a caller's own mistake or quota.
        expr: |
          sum by (namespace, job) (rate(firstword_refusals_total{cause!~"bad_request|unauthenticated|key_.*"}[5m]))
            / (
              sum by (namespace, job) (rate(firstword_refusals_total{cause!~"bad_request|unauthenticated|key_.*"}[5m]))
                + sum by (namespace, job) (rate(firstword_utterances_total[5m]))
            ) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of calls are refused.
      - alert: FirstwordFallbacks
        # A long window, so that it fires at night too, when calls are minutes apart.
        expr: |
          sum by (namespace, job) (rate(firstword_fallbacks_total[10m]))
            / sum by (namespace, job) (rate(firstword_utterances_total[10m])) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of utterances are spoken by a fallback.
      - alert: FirstwordReplicasMissing
        expr: |
          max by (namespace, job, model, version, for_stage) (firstword_replicas)
            < max by (namespace, job, model, version, for_stage) (firstword_min_replicas)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.for_stage }}{{ with $labels.model }} of {{ . }}{{ end }} has fewer replicas than its minimum.
      - alert: FirstwordAtMaxReplicas
        # The stage's mean is smoothed, not each replica's: one that has left must stop counting.
        expr: |
          avg_over_time((avg by (namespace, job, model, version, stage) (firstword_pressure))[2m:15s])
            >
          max by (namespace, job, model, version, stage) (label_replace(
            firstword_pressure_target and firstword_replicas >= firstword_max_replicas,
            "stage", "$1", "for_stage", "(.+)"
          ))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} of {{ $labels.model }} needs more replicas than max_replicas allows.
      - alert: FirstwordNotReady
        # The second part holds when every router is gone, and its series with it.
        expr: |
          max by (namespace, job) (firstword_ready) == 0
            or (max by (namespace, job) (max_over_time(firstword_ready[1h])) unless max by (namespace, job) (firstword_ready))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No router is ready.
      - alert: FirstwordCanaryRolledBack
        expr: max by (namespace, job, model, version) (firstword_rolled_back) == 1
        labels: {severity: info}
        annotations:
          summary: Version {{ $labels.version }} of {{ $labels.model }} has been rolled back.
