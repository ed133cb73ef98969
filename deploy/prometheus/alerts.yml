# A playbook moves between folders, so these rules drop `instance`. They keep `namespace`, where
# there is one, to tell two deployments apart.
groups:
  - name: playfold
    rules:
      # A stall lasts until someone repairs it, so this has no `for`. The one-minute window keeps
      # it firing while the playbook moves to another folder.
      - alert: PlayfoldViewStalled
        expr: max by (namespace, playbook, view, kind) (max_over_time(playfold_view_stalled[1m])) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.playbook }}/{{ $labels.view }} has stalled: {{ $labels.kind }}"
          runbook_url: docs/operations/runbook.md#view-stalled

      - alert: PlayfoldViewLagging
        expr: |
          max by (namespace, playbook, view) (playfold_view_lag_seconds) > 60
          and on (namespace, playbook, view) playfold_view_state{state="live"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.playbook }}/{{ $labels.view }} is {{ $value | humanizeDuration }} behind"
          runbook_url: docs/operations/runbook.md#view-lagging

      # Gateways and query services report this, so it works when the folder is down. If any of
      # them still gets the folder's heartbeats, the folder is not at fault.
      - alert: PlayfoldFolderSilent
        expr: min by (namespace, playbook) (playfold_playbook_age_seconds) > 30
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No folder has been heard for {{ $labels.playbook }} in {{ $value | humanizeDuration }}"
          runbook_url: docs/operations/runbook.md#folder-silent

      - alert: PlayfoldViewNearBound
        expr: max by (namespace, playbook, view) (playfold_view_bytes / playfold_view_bytes_limit) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.playbook }}/{{ $labels.view }} is at {{ $value | humanizePercentage }} of its bound"
          runbook_url: docs/operations/runbook.md#view-near-its-bound

      # The count includes old records, so this fires only when it grows. The series is absent while
      # no view is live, so it is compared with its earlier peak, or with zero for a new playbook.
      - alert: PlayfoldUnreadableRecords
        expr: |
          max by (namespace, playbook) (playfold_playbook_unreadable_records)
          - (
            max by (namespace, playbook) (max_over_time(playfold_playbook_unreadable_records[6h] offset 15m))
            or 0 * max by (namespace, playbook) (playfold_playbook_unreadable_records)
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: "New unreadable records in {{ $labels.playbook }}: {{ $value }}"
          runbook_url: docs/operations/runbook.md#unreadable-records

      - alert: PlayfoldFilterFailing
        expr: max by (namespace, playbook, view) (playfold_view_failing_filters) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A filter of {{ $labels.playbook }}/{{ $labels.view }} fails on every event"
          runbook_url: docs/operations/runbook.md#filter-failing

      # A service counts a topic's old stray records again when it starts, so only a new peak fires.
      - alert: PlayfoldStrayRecords
        expr: |
          max by (namespace, topic) (playfold_stray_records_total)
          - (
            max by (namespace, topic) (max_over_time(playfold_stray_records_total[6h] offset 15m))
            or 0 * max by (namespace, topic) (playfold_stray_records_total)
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: "New records in {{ $labels.topic }} that Playfold did not write: {{ $value }}"
          runbook_url: docs/operations/runbook.md#stray-records

      - alert: PlayfoldRebuildStuck
        expr: |
          max by (namespace, playbook, view) (playfold_view_state{state="rebuilding"}) == 1
          unless on (namespace, playbook, view) changes(playfold_view_position[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The rebuild of {{ $labels.playbook }}/{{ $labels.view }} is not moving"
          runbook_url: docs/operations/runbook.md#rebuild-stuck

      # The previous version still answers, so no caller would notice. The one-minute window keeps
      # it firing while the playbook moves to another folder.
      - alert: PlayfoldRollingBuildStalled
        expr: |
          max by (namespace, playbook, view) (max_over_time(playfold_view_rolling{state="stalled"}[1m])) == 1
        labels: { severity: warning }
        annotations:
          summary: "The new version of {{ $labels.playbook }}/{{ $labels.view }} has stalled, and cannot take over"
          runbook_url: docs/operations/runbook.md#rolling-build-stalled

      - alert: PlayfoldOutputFailing
        expr: max by (namespace, playbook, kind) (playfold_playbook_failing_outputs) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An output of {{ $labels.playbook }} cannot go on: {{ $labels.kind }}"
          runbook_url: docs/operations/runbook.md#output-failing

      # An alert on a value is silent while the value is absent, so these two watch for that.
      - alert: PlayfoldValuesMissing
        expr: max by (namespace, playbook, view) (playfold_values_errors) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Values of {{ $labels.playbook }}/{{ $labels.view }} are missing from its metrics"
          runbook_url: docs/operations/runbook.md#values-missing

      # A playbook may be listed before it exists, so it must have been scraped in the last day.
      - alert: PlayfoldValuesNotScraped
        expr: up{job="playfold-values"} == 0 and max_over_time(up{job="playfold-values"}[1d]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The values of {{ $labels.instance }} cannot be scraped"
          runbook_url: docs/operations/runbook.md#values-not-scraped

      # Gateways report this, so it fires with no runner at all, but only once a run is asked for.
      - alert: PlayfoldRunsNotStarted
        expr: min by (namespace, playbook) (playfold_job_wait_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A run of {{ $labels.playbook }} has waited {{ $value | humanizeDuration }} for a runner"
          runbook_url: docs/operations/runbook.md#runs-not-started

      - alert: PlayfoldSourceStopped
        expr: min by (namespace, playbook, source) (playfold_source_stopped) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The source {{ $labels.playbook }}/{{ $labels.source }} has stopped"
          runbook_url: docs/operations/runbook.md#source-stopped

      # For `playfold ingest`. Once it has exited it reports nothing, so this remembers for a day
      # that there was one.
      - alert: PlayfoldIngestStopped
        expr: |
          group by (namespace, playbook, topic) (present_over_time(playfold_ingest_active[1d]))
          unless on (namespace, playbook, topic) playfold_ingest_active == 1
          unless on (namespace, playbook, topic) present_over_time(playfold_source_stopped[1d])
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Nothing is copying {{ $labels.topic }} to {{ $labels.playbook }}"
          runbook_url: docs/operations/runbook.md#ingest-stopped

      - alert: PlayfoldIngestStuck
        expr: |
          max by (namespace, playbook, topic) (playfold_ingest_lag_records) > 0
          unless on (namespace, playbook, topic) increase(playfold_ingest_records_total[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The copy of {{ $labels.topic }} to {{ $labels.playbook }} is not moving"
          runbook_url: docs/operations/runbook.md#ingest-stuck

      # The last part is for a service whose target vanishes when it stops. See expected.yml.
      - alert: PlayfoldServiceDown
        expr: |
          min by (namespace, instance) (
            up{job="playfold"} == 0
            or playfold_ready == 0
            or (playfold:expected unless on (namespace, component) playfold_ready == 1)
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is down or not ready"
          runbook_url: docs/operations/runbook.md#service-down

      # With none of these left, nothing reports a silent folder either.
      - alert: PlayfoldNothingAnswers
        expr: absent(playfold_ready{component=~"gateway|query"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No gateway or query service is ready
          runbook_url: docs/operations/runbook.md#nothing-answers
