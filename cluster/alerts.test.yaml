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
