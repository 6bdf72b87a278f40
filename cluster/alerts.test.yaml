# promtool test rules cluster/alerts.test.yaml
# In each test, model `bad` is just over the threshold and model `good` just under it.
rule_files: [alerts.yaml]
tests:
  - input_series:
      - {series: firstword_first_packet_target_seconds, values: 0.3+0x20}
      - {series: 'firstword_first_packet_seconds_bucket{model="bad",le="0.45"}', values: 0+980x20}
      - {series: 'firstword_first_packet_seconds_bucket{model="bad",le="0.7"}', values: 0+1000x20}
      - {series: 'firstword_first_packet_seconds_bucket{model="bad",le="+Inf"}', values: 0+1000x20}
      - {series: 'firstword_first_packet_seconds_bucket{model="good",le="0.45"}', values: 0+995x20}
      - {series: 'firstword_first_packet_seconds_bucket{model="good",le="+Inf"}', values: 0+1000x20}
    interval: 1m
    alert_rule_test:
      - {eval_time: 3m, alertname: FirstwordFirstPacketSlow, exp_alerts: []}
      - eval_time: 10m
        alertname: FirstwordFirstPacketSlow
        exp_alerts:
          - exp_labels: {model: bad, severity: warning}
            exp_annotations: {summary: First-packet p99 of bad is over 1.5 times its target.}
  - input_series:
      - {series: 'firstword_rtf{model="bad",stage="lm",replica="a"}', values: 0.85+0x20}
      - {series: 'firstword_rtf{model="bad",stage="lm",replica="b"}', values: 0.1+0x20}
      - {series: 'firstword_rtf{model="good",stage="lm",replica="c"}', values: 0.79+0x20}
    interval: 1m
    alert_rule_test:
      - eval_time: 10m
        alertname: FirstwordRtfHigh
        exp_alerts:
          - exp_labels: {model: bad, stage: lm, severity: warning}
            exp_annotations: {summary: The lm of bad has an RTF over 0.8.}
  - input_series:
      - {series: 'firstword_utterances_total{model="bad"}', values: 0+10000x20}
      - {series: 'firstword_errors_total{model="bad"}', values: 0+11x20}
      - {series: 'firstword_underruns_total{model="bad"}', values: 0+110x20}
      - {series: 'firstword_utterances_total{model="good"}', values: 0+10000x20}
      - {series: 'firstword_errors_total{model="good"}', values: 0+9x20}
      - {series: 'firstword_underruns_total{model="good"}', values: 0+90x20}
      - {series: 'firstword_utterances_total{model="idle"}', values: 0+0x20}
      - {series: 'firstword_errors_total{model="idle"}', values: 0+0x20}
    interval: 1m
    alert_rule_test:
      - eval_time: 10m
        alertname: FirstwordErrors
        exp_alerts:
          - exp_labels: {model: bad, severity: critical}
            exp_annotations: {summary: Over 0.1% of the utterances of bad fail.}
      - eval_time: 10m
        alertname: FirstwordUnderruns
        exp_alerts:
          - exp_labels: {model: bad, severity: critical}
            exp_annotations: {summary: Listeners of bad hear gaps in over 1% of utterances.}
  - input_series:
      - {series: 'firstword_breaker_state{model="bad",target="a"}', values: 0 2 1 2}
      - {series: 'firstword_breaker_state{model="good",target="b"}', values: 0 0 0 2}
      - {series: 'firstword_rolled_back{model="bad",version="2"}', values: 0 0 0 1}
      - {series: 'firstword_rolled_back{model="good",version="2"}', values: 0 0 0 0}
      - {series: 'firstword_ready{job="bad",replica="a"}', values: 0 0 0 0}
      - {series: 'firstword_ready{job="good",replica="b"}', values: 0 0 0 0}
      - {series: 'firstword_ready{job="good",replica="c"}', values: 1 1 1 1}
      - {series: 'firstword_ready{job="gone",replica="d"}', values: 1 stale}
    interval: 1m
    alert_rule_test:
      - eval_time: 3m
        alertname: FirstwordBreakerOpen
        exp_alerts:
          - exp_labels: {model: bad, target: a, severity: warning}
            exp_annotations: {summary: The breaker of bad (a) is not closed.}
      - eval_time: 3m
        alertname: FirstwordCanaryRolledBack
        exp_alerts:
          - exp_labels: {model: bad, version: "2", severity: info}
            exp_annotations: {summary: Version 2 of bad has been rolled back.}
      - eval_time: 3m
        alertname: FirstwordNotReady
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations: {summary: No router is ready.}
          - exp_labels: {job: gone, severity: critical}
            exp_annotations: {summary: No router is ready.}
  - input_series:
      - {series: 'firstword_utterances_total{job="bad",replica="a"}', values: 0+474x20}
      - {series: 'firstword_utterances_total{job="bad",replica="b"}', values: 0+474x20}
      - {series: 'firstword_refusals_total{job="bad",cause="rtf"}', values: 0+26x20}
      - {series: 'firstword_refusals_total{job="bad",cause="no_replica"}', values: 0+26x20}
      - {series: 'firstword_fallbacks_total{job="bad"}', values: 0+10x20}
      - {series: 'firstword_utterances_total{job="good"}', values: 0+952x20}
      - {series: 'firstword_refusals_total{job="good",cause="rtf"}', values: 0+48x20}
      - {series: 'firstword_refusals_total{job="good",cause="bad_request"}', values: 0+500x20}
      - {series: 'firstword_refusals_total{job="good",cause="unauthenticated"}', values: 0+500x20}
      - {series: 'firstword_refusals_total{job="good",cause="key_streams"}', values: 0+500x20}
      - {series: 'firstword_refusals_total{job="good",cause="key_rate"}', values: 0+500x20}
      - {series: 'firstword_fallbacks_total{job="good"}', values: 0+9x20}
      - {series: 'firstword_utterances_total{job="refuses all"}', values: 0+0x20}
      - {series: 'firstword_refusals_total{job="refuses all",cause="breaker"}', values: 0+1x20}
      - {series: 'firstword_utterances_total{job="one burst"}', values: 0+100x20}
      - {series: 'firstword_refusals_total{job="one burst",cause="rtf"}', values: 0+0x5 900+0x14}
      - {series: 'firstword_utterances_total{job="one call"}', values: 0+0x5 1+0x14}
      - {series: 'firstword_fallbacks_total{job="one call"}', values: 0+0x5 1+0x14}
      - {series: 'firstword_utterances_total{job="idle"}', values: 0+0x20}
      - {series: 'firstword_refusals_total{job="idle",cause="rtf"}', values: 0+0x20}
      - {series: 'firstword_fallbacks_total{job="idle"}', values: 0+0x20}
    interval: 1m
    alert_rule_test:
      - {eval_time: 4m, alertname: FirstwordRefusals, exp_alerts: []}
      - eval_time: 11m
        alertname: FirstwordRefusals
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations: {summary: Over 5% of calls are refused.}
          - exp_labels: {job: refuses all, severity: critical}
            exp_annotations: {summary: Over 5% of calls are refused.}
      - {eval_time: 2m, alertname: FirstwordFallbacks, exp_alerts: []}
      - eval_time: 11m
        alertname: FirstwordFallbacks
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations: {summary: Over 1% of utterances are spoken by a fallback.}
          - exp_labels: {job: one call, severity: warning}
            exp_annotations: {summary: Over 1% of utterances are spoken by a fallback.}
  - input_series:
      - {series: 'firstword_replicas{model="bad",for_stage="lm"}', values: 0+0x20}
      - {series: 'firstword_min_replicas{model="bad",for_stage="lm"}', values: 1+0x20}
      - {series: 'firstword_replicas{model="bad",for_stage="decoder"}', values: 2+0x20}
      - {series: 'firstword_min_replicas{model="bad",for_stage="decoder"}', values: 2+0x20}
      - {series: 'firstword_replicas{model="replaced",for_stage="lm"}', values: 2+0x6 1+0x3 2+0x9}
      - {series: 'firstword_min_replicas{model="replaced",for_stage="lm"}', values: 2+0x20}
      # Another router becomes the oldest, and the wait goes on.
      - {series: 'firstword_replicas{for_stage="router",replica="a"}', values: 1+0x7 stale}
      - {series: 'firstword_min_replicas{for_stage="router",replica="a"}', values: 2+0x7 stale}
      - {series: 'firstword_replicas{for_stage="router",replica="b"}', values: _x8 1+0x12}
      - {series: 'firstword_min_replicas{for_stage="router",replica="b"}', values: _x8 2+0x12}
    interval: 1m
    alert_rule_test:
      - {eval_time: 4m, alertname: FirstwordReplicasMissing, exp_alerts: []}
      - eval_time: 10m
        alertname: FirstwordReplicasMissing
        exp_alerts:
          - exp_labels: {model: bad, for_stage: lm, severity: warning}
            exp_annotations: {summary: The lm of bad has fewer replicas than its minimum.}
          - exp_labels: {for_stage: router, severity: warning}
            exp_annotations: {summary: The router has fewer replicas than its minimum.}
  - input_series:
      - {series: 'firstword_pressure_target{model="bad",stage="router",for_stage="lm"}', values: 0.7+0x20}
      - {series: 'firstword_pressure_target{model="bad",stage="router",for_stage="decoder"}', values: 0.7+0x20}
      - {series: 'firstword_pressure_target{model="good",stage="router",for_stage="lm"}', values: 0.7+0x20}
      # One of its two replicas is headroom, so it refuses at a mean of 0.5.
      - {series: 'firstword_pressure_target{model="spare",stage="router",for_stage="lm"}', values: 0.35+0x20}
      - {series: 'firstword_pressure{model="spare",stage="lm",replica="f"}', values: 0.5+0x20}
      - {series: 'firstword_pressure{model="spare",stage="lm",replica="g"}', values: 0.5+0x20}
      - {series: 'firstword_replicas{model="spare",stage="router",for_stage="lm"}', values: 2+0x20}
      - {series: 'firstword_max_replicas{model="spare",stage="router",for_stage="lm"}', values: 2+0x20}
      - {series: 'firstword_pressure{model="bad",stage="lm",replica="a"}', values: 0.62+0x20}
      - {series: 'firstword_pressure{model="bad",stage="lm",replica="b"}', values: 0.8+0x20}
      - {series: 'firstword_replicas{model="bad",stage="router",for_stage="lm"}', values: 2+0x20}
      - {series: 'firstword_max_replicas{model="bad",stage="router",for_stage="lm"}', values: 2+0x20}
      # It can still grow.
      - {series: 'firstword_pressure{model="bad",stage="decoder",replica="c"}', values: 1.5+0x20}
      - {series: 'firstword_replicas{model="bad",stage="router",for_stage="decoder"}', values: 1+0x20}
      - {series: 'firstword_max_replicas{model="bad",stage="router",for_stage="decoder"}', values: 2+0x20}
      - {series: 'firstword_pressure{model="good",stage="lm",replica="d"}', values: 0.58+0x20}
      - {series: 'firstword_pressure{model="good",stage="lm",replica="e"}', values: 0.8+0x20}
      - {series: 'firstword_replicas{model="good",stage="router",for_stage="lm"}', values: 2+0x20}
      - {series: 'firstword_max_replicas{model="good",stage="router",for_stage="lm"}', values: 2+0x20}
    interval: 1m
    alert_rule_test:
      - {eval_time: 9m, alertname: FirstwordAtMaxReplicas, exp_alerts: []}
      - eval_time: 15m
        alertname: FirstwordAtMaxReplicas
        exp_alerts:
          - exp_labels: {model: bad, stage: lm, severity: warning}
            exp_annotations: {summary: The lm of bad needs more replicas than max_replicas allows.}
          - exp_labels: {model: spare, stage: lm, severity: warning}
            exp_annotations: {summary: The lm of spare needs more replicas than max_replicas allows.}
