# Each rule fires for the host called bad, and not for the ones beside it.
rule_files: [alerts.yml]
tests:
  - name: silent
    interval: 1m
    input_series:
      - {series: 'up{job="headroom",instance="bad"}', values: "1 0x10"}
      - {series: 'up{job="headroom",instance="restarted"}', values: "1x5 0 0 1x3"}
      - {series: 'headroom_last_sample_timestamp_seconds{instance="stuck"}', values: "0x10"}
      - {series: 'headroom_last_sample_timestamp_seconds{instance="good"}', values: "0+60x10"}
    alert_rule_test:
      - alertname: HeadroomSilent
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, job: headroom, instance: bad}
            exp_annotations: {summary: "The agent on bad is down, or has stopped sampling."}
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: "The agent on stuck is down, or has stopped sampling."}

  - name: checks
    interval: 1m
    input_series:
      - {series: 'headroom_check_state{instance="bad",check="memory"}', values: "2x20"}
      - {series: 'headroom_check_state{instance="bad",check="page_cache"}', values: "1x20"}
      - {series: 'headroom_check_state{instance="bad",check="leak"}', values: "1x20"}
      - {series: 'headroom_maintenance{instance="bad"}', values: "0x20"}
      - {series: 'headroom_check_state{instance="excused",check="memory"}', values: "2x20"}
      - {series: 'headroom_maintenance{instance="excused"}', values: "1x20"}
      - {series: 'headroom_check_state{instance="dipping",check="memory"}', values: "0x19 2"}
    alert_rule_test:
      - alertname: HeadroomUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, check: memory}
            exp_annotations: {summary: "memory fails on bad; run headroom why."}
      - alertname: HeadroomWarning
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, check: page_cache}
            exp_annotations: {summary: "page_cache warns on bad; run headroom status."}

  - name: kills
    interval: 1m
    input_series:
      - {series: 'headroom_oom_kills_total{instance="bad"}', values: "0x5 1x5"}
      - {series: 'headroom_oom_kills_total{instance="rebooted"}', values: "3x5 0x5"}
    alert_rule_test:
      - alertname: HeadroomOOMKill
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: "A process on bad was killed for lack of memory; run headroom why."}

  - name: forecasts and pings
    interval: 1m
    input_series:
      - {series: 'headroom_forecast_left_seconds{instance="bad",resource="disk",path="/var"}', values: "7200-60x15"}
      - {series: 'headroom_forecast_left_seconds{instance="recovered",resource="memory"}', values: "600 540 480 stale"}
      - {series: 'headroom_heartbeat_failing{instance="bad",heartbeat="main"}', values: "1x15"}
      - {series: 'headroom_heartbeat_failing{instance="retried",heartbeat="main"}', values: "0x14 1"}
    alert_rule_test:
      - alertname: HeadroomRunningShort
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, resource: disk, path: /var}
            exp_annotations: {summary: "bad runs short of disk on /var in 1h 55m 0s."}
      - alertname: HeadroomPingsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, heartbeat: main}
            exp_annotations: {summary: "The main heartbeat of bad is not getting through; run headroom status."}

  - name: cache
    interval: 1m
    input_series:
      - {series: 'headroom_cache_predicted_miss_ratio{instance="bad",scale="1"}', values: "0.5x70"}
      - {series: 'headroom_cache_predicted_miss_ratio{instance="bad",scale="2"}', values: "0.1x70"}
      - {series: 'headroom_cache_predicted_miss_ratio{instance="crawled",scale="1"}', values: "0.5x70"}
      - {series: 'headroom_cache_predicted_miss_ratio{instance="crawled",scale="2"}', values: "0.48x70"}
      - {series: 'headroom_cache_predicted_miss_ratio{instance="good",scale="1"}', values: "0.02x70"}
      - {series: 'headroom_cache_predicted_miss_ratio{instance="good",scale="2"}', values: "0.001x70"}
    alert_rule_test:
      - alertname: HeadroomCacheTooSmall
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, instance: bad, scale: "1"}
            exp_annotations: {summary: "Twice the cache would halve the misses on bad; run headroom advise."}
