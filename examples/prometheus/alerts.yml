# Example rules for a job called "headroom". They add to the heartbeat and do not
# replace it: a host that is down takes its metrics with it.
groups:
  - name: headroom
    rules:
      - alert: HeadroomSilent
        expr: up{job="headroom"} == 0 or time() - headroom_last_sample_timestamp_seconds > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The agent on {{ $labels.instance }} is down, or has stopped sampling."

      - alert: HeadroomUnhealthy
        expr: headroom_check_state >= 2 unless ignoring (check) headroom_maintenance == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.check }} fails on {{ $labels.instance }}; run headroom why."

      # A kill is unhealthy for one sample, which a scrape would miss.
      - alert: HeadroomOOMKill
        expr: increase(headroom_oom_kills_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A process on {{ $labels.instance }} was killed for lack of memory; run headroom why."

      - alert: HeadroomWarning
        expr: headroom_check_state{check!~"leak|disk_filling"} == 1 unless ignoring (check) headroom_maintenance == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.check }} warns on {{ $labels.instance }}; run headroom status."

      - alert: HeadroomRunningShort
        expr: headroom_forecast_left_seconds
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs short of {{ $labels.resource }}{{ with $labels.path }} on {{ . }}{{ end }} in {{ $value | humanizeDuration }}."

      - alert: HeadroomPingsFailing
        expr: headroom_heartbeat_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.heartbeat }} heartbeat of {{ $labels.instance }} is not getting through; run headroom status."

      - alert: HeadroomCacheTooSmall
        expr: >
          headroom_cache_predicted_miss_ratio{scale="1"} > 0.1
          and ignoring (scale)
          headroom_cache_predicted_miss_ratio{scale="1"} > ignoring (scale) 2 * headroom_cache_predicted_miss_ratio{scale="2"}
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Twice the cache would halve the misses on {{ $labels.instance }}; run headroom advise."
