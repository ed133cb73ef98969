# Run with `promtool test rules alerts.test.yml`. Samples are a minute apart.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a stall fires at once, as one alert across a move, and ends after its repair
    interval: 1m
    input_series:
      - series: playfold_view_stalled{instance="a", playbook="shop", view="sales", kind="raised"}
        values: _ _ 1 1 stale
      - series: playfold_view_stalled{instance="b", playbook="shop", view="sales", kind="raised"}
        values: _ _ _ 1 1 1 stale
    alert_rule_test:
      - { alertname: PlayfoldViewStalled, eval_time: 1m, exp_alerts: [] }
      - alertname: PlayfoldViewStalled
        eval_time: 2m
        exp_alerts: &stalled
          - exp_labels: { severity: critical, playbook: shop, view: sales, kind: raised }
            exp_annotations:
              summary: "shop/sales has stalled: raised"
              runbook_url: docs/operations/runbook.md#view-stalled
      - { alertname: PlayfoldViewStalled, eval_time: 3m, exp_alerts: *stalled }
      - { alertname: PlayfoldViewStalled, eval_time: 7m, exp_alerts: [] }

  - name: lasting lag fires for a live view, but not for a rebuild or a burst
    interval: 1m
    input_series:
      - { series: 'playfold_view_lag_seconds{playbook="shop", view="slow"}', values: 90+0x10 }
      - { series: 'playfold_view_state{playbook="shop", view="slow", state="live"}', values: 1+0x10 }
      - { series: 'playfold_view_lag_seconds{playbook="shop", view="new"}', values: 900+0x10 }
      - { series: 'playfold_view_state{playbook="shop", view="new", state="live"}', values: 0+0x10 }
      - { series: 'playfold_view_lag_seconds{playbook="shop", view="burst"}', values: 0+0x2 90+0x2 0+0x4 }
      - { series: 'playfold_view_state{playbook="shop", view="burst", state="live"}', values: 1+0x10 }
    alert_rule_test:
      - { alertname: PlayfoldViewLagging, eval_time: 4m, exp_alerts: [] }
      - alertname: PlayfoldViewLagging
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, view: slow }
            exp_annotations:
              summary: shop/slow is 1m 30s behind
              runbook_url: docs/operations/runbook.md#view-lagging

  - name: a folder is silent only when no service hears it
    interval: 1m
    input_series:
      - { series: 'playfold_playbook_age_seconds{instance="a", playbook="shop"}', values: 0+60x5 }
      - { series: 'playfold_playbook_age_seconds{instance="b", playbook="shop"}', values: 0+60x5 }
      - { series: 'playfold_playbook_age_seconds{instance="a", playbook="parcels"}', values: 0+60x5 }
      - { series: 'playfold_playbook_age_seconds{instance="b", playbook="parcels"}', values: 1+0x5 }
    alert_rule_test:
      - { alertname: PlayfoldFolderSilent, eval_time: 1m, exp_alerts: [] }
      - alertname: PlayfoldFolderSilent
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, playbook: shop }
            exp_annotations:
              summary: No folder has been heard for shop in 2m 0s
              runbook_url: docs/operations/runbook.md#folder-silent

  - name: a view is near its bound above four fifths of it
    interval: 1m
    input_series:
      - { series: 'playfold_view_bytes{playbook="shop", view="large"}', values: 900+0x6 }
      - { series: 'playfold_view_bytes_limit{playbook="shop", view="large"}', values: 1000+0x6 }
      - { series: 'playfold_view_bytes{playbook="shop", view="small"}', values: 800+0x6 }
      - { series: 'playfold_view_bytes_limit{playbook="shop", view="small"}', values: 1000+0x6 }
    alert_rule_test:
      - { alertname: PlayfoldViewNearBound, eval_time: 4m, exp_alerts: [] }
      - alertname: PlayfoldViewNearBound
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, view: large }
            exp_annotations:
              summary: shop/large is at 90% of its bound
              runbook_url: docs/operations/runbook.md#view-near-its-bound

  - name: unreadable records fire while they are new, and not after a move or a rebuild
    interval: 1m
    input_series:
      - series: playfold_playbook_unreadable_records{playbook="shop"}
        values: 2+0x29 5+0x30
      - series: playfold_playbook_unreadable_records{playbook="rebuilt"}
        values: 7+0x9 stale _x16 7+0x33
      - series: playfold_playbook_unreadable_records{playbook="moved", instance="a"}
        values: 4+0x27 stale
      - series: playfold_playbook_unreadable_records{playbook="moved", instance="b"}
        values: _x29 4+0x31
      - series: playfold_playbook_unreadable_records{playbook="new"}
        values: _x30 1+0x30
    alert_rule_test:
      - { alertname: PlayfoldUnreadableRecords, eval_time: 29m, exp_alerts: [] }
      - alertname: PlayfoldUnreadableRecords
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop }
            exp_annotations:
              summary: "New unreadable records in shop: 3"
              runbook_url: docs/operations/runbook.md#unreadable-records
          - exp_labels: { severity: warning, playbook: new }
            exp_annotations:
              summary: "New unreadable records in new: 1"
              runbook_url: docs/operations/runbook.md#unreadable-records
      - { alertname: PlayfoldUnreadableRecords, eval_time: 50m, exp_alerts: [] }

  - name: a filter that fails on every event fires, until one event gets through
    interval: 1m
    input_series:
      - { series: 'playfold_view_failing_filters{playbook="shop", view="sales"}', values: 1+0x9 0+0x5 }
      - { series: 'playfold_view_failing_filters{playbook="shop", view="stock"}', values: 1 1 0+0x13 }
    alert_rule_test:
      - { alertname: PlayfoldFilterFailing, eval_time: 4m, exp_alerts: [] }
      - alertname: PlayfoldFilterFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, view: sales }
            exp_annotations:
              summary: A filter of shop/sales fails on every event
              runbook_url: docs/operations/runbook.md#filter-failing
      - { alertname: PlayfoldFilterFailing, eval_time: 11m, exp_alerts: [] }

  - name: stray records fire while they are new, and not when a restart counts them again
    interval: 1m
    input_series:
      - series: playfold_stray_records_total{topic="playfold.catalog", instance="a"}
        values: 0+0x29 2+0x30
      - series: playfold_stray_records_total{topic="playfold.bots", instance="a"}
        values: 1+0x27 stale
      - series: playfold_stray_records_total{topic="playfold.bots", instance="b"}
        values: _x29 0 1+0x30
    alert_rule_test:
      - { alertname: PlayfoldStrayRecords, eval_time: 27m, exp_alerts: [] }
      - alertname: PlayfoldStrayRecords
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, topic: playfold.catalog }
            exp_annotations:
              summary: "New records in playfold.catalog that Playfold did not write: 2"
              runbook_url: docs/operations/runbook.md#stray-records
      - { alertname: PlayfoldStrayRecords, eval_time: 50m, exp_alerts: [] }

  - name: a rebuild is stuck when it stops moving, and a long one or an idle view is not
    interval: 1m
    input_series:
      - { series: 'playfold_view_position{playbook="shop", view="stuck"}', values: 0+100x5 500+0x25 }
      - { series: 'playfold_view_state{playbook="shop", view="stuck", state="rebuilding"}', values: 1+0x30 }
      - { series: 'playfold_view_position{playbook="shop", view="long"}', values: 0+100x30 }
      - { series: 'playfold_view_state{playbook="shop", view="long", state="rebuilding"}', values: 1+0x30 }
      - { series: 'playfold_view_position{playbook="shop", view="idle"}', values: 500+0x30 }
      - { series: 'playfold_view_state{playbook="shop", view="idle", state="rebuilding"}', values: 0+0x30 }
    alert_rule_test:
      - { alertname: PlayfoldRebuildStuck, eval_time: 15m, exp_alerts: [] }
      - alertname: PlayfoldRebuildStuck
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, view: stuck }
            exp_annotations:
              summary: The rebuild of shop/stuck is not moving
              runbook_url: docs/operations/runbook.md#rebuild-stuck

  - name: runs are not started when every gateway says so, and a hand-over does not fire
    interval: 1m
    input_series:
      - { series: 'playfold_job_wait_seconds{instance="a", playbook="shop"}', values: 0+60x6 0 }
      - { series: 'playfold_job_wait_seconds{instance="a", playbook="moved"}', values: 0 10 70 0+0x4 }
      - { series: 'playfold_job_wait_seconds{instance="a", playbook="parcels"}', values: 0+60x7 }
      - { series: 'playfold_job_wait_seconds{instance="b", playbook="parcels"}', values: 0+0x7 }
    alert_rule_test:
      - { alertname: PlayfoldRunsNotStarted, eval_time: 3m, exp_alerts: [] }
      - alertname: PlayfoldRunsNotStarted
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, playbook: shop }
            exp_annotations:
              summary: A run of shop has waited 4m 0s for a runner
              runbook_url: docs/operations/runbook.md#runs-not-started
      - { alertname: PlayfoldRunsNotStarted, eval_time: 7m, exp_alerts: [] }

  - name: a source that has stopped is named once, and one that was removed not at all
    interval: 1m
    input_series:
      - { series: 'playfold_source_stopped{playbook="shop", source="orders", topic="a"}', values: 0 0 1+0x10 0 }
      - { series: 'playfold_ingest_active{playbook="shop", topic="a"}', values: 1 1 0+0x10 1 }
      - { series: 'playfold_source_stopped{playbook="shop", source="gone", topic="b"}', values: 0 0 stale }
      - { series: 'playfold_ingest_active{playbook="shop", topic="b"}', values: 1 1 stale }
    alert_rule_test:
      - { alertname: PlayfoldSourceStopped, eval_time: 6m, exp_alerts: [] }
      - alertname: PlayfoldSourceStopped
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, playbook: shop, source: orders }
            exp_annotations:
              summary: The source shop/orders has stopped
              runbook_url: docs/operations/runbook.md#source-stopped
      - { alertname: PlayfoldIngestStopped, eval_time: 12m, exp_alerts: [] }
      - { alertname: PlayfoldSourceStopped, eval_time: 13m, exp_alerts: [] }

  - name: an ingest that is gone has stopped, and one whose standby took over has not
    interval: 1m
    input_series:
      - { series: 'playfold_ingest_active{playbook="shop", topic="orders"}', values: 1 1 stale _x10 1 }
      - { series: 'playfold_ingest_active{instance="a", playbook="shop", topic="pair"}', values: 1 1 stale }
      - { series: 'playfold_ingest_active{instance="b", playbook="shop", topic="pair"}', values: 0 0 0 1+0x10 }
    alert_rule_test:
      - { alertname: PlayfoldIngestStopped, eval_time: 6m, exp_alerts: [] }
      - alertname: PlayfoldIngestStopped
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, playbook: shop, topic: orders }
            exp_annotations:
              summary: Nothing is copying orders to shop
              runbook_url: docs/operations/runbook.md#ingest-stopped
      - { alertname: PlayfoldIngestStopped, eval_time: 13m, exp_alerts: [] }

  - name: an ingest is stuck when it is behind and copies nothing, not in a backlog or a lull
    interval: 1m
    input_series:
      - { series: 'playfold_ingest_lag_records{playbook="shop", topic="stuck"}', values: 0+10x15 }
      - { series: 'playfold_ingest_records_total{playbook="shop", topic="stuck"}', values: 500+0x15 }
      - { series: 'playfold_ingest_lag_records{playbook="shop", topic="backlog"}', values: 9000-100x15 }
      - { series: 'playfold_ingest_records_total{playbook="shop", topic="backlog"}', values: 0+100x15 }
      - { series: 'playfold_ingest_lag_records{playbook="shop", topic="idle"}', values: 0+0x15 }
      - { series: 'playfold_ingest_records_total{playbook="shop", topic="idle"}', values: 500+0x15 }
    alert_rule_test:
      - { alertname: PlayfoldIngestStuck, eval_time: 5m, exp_alerts: [] }
      - alertname: PlayfoldIngestStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, topic: stuck }
            exp_annotations:
              summary: The copy of stuck to shop is not moving
              runbook_url: docs/operations/runbook.md#ingest-stuck

  - name: a service that keeps crashing before it is ready is down, and one that restarts is not
    interval: 1m
    input_series:
      - { series: 'up{job="playfold", instance="crashing"}', values: 0 1 0 1 0 1 0 }
      - series: playfold_ready{job="playfold", instance="crashing", component="query"}
        values: _ 0 stale 0 stale 0 stale
      - { series: 'up{job="playfold", instance="restarted"}', values: 1 1 1 0 1 1 1 }
      - series: playfold_ready{job="playfold", instance="restarted", component="query"}
        values: 1 1 1 stale 0 0 1
      - { series: 'up{job="other", instance="foreign"}', values: 0+0x6 }
    alert_rule_test:
      - { alertname: PlayfoldServiceDown, eval_time: 4m, exp_alerts: [] }
      - alertname: PlayfoldServiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: crashing }
            exp_annotations:
              summary: crashing is down or not ready
              runbook_url: docs/operations/runbook.md#service-down

  - name: an expected service is down once its last process vanishes, until one is back
    interval: 1m
    input_series:
      - { series: 'playfold:expected{component="folder", instance="folder"}', values: 1+0x10 }
      - { series: 'playfold_ready{component="folder", instance="a"}', values: 1 stale }
      - { series: 'playfold_ready{component="folder", instance="b"}', values: 1 1 1 stale _x5 1 1 }
    alert_rule_test:
      - { alertname: PlayfoldServiceDown, eval_time: 7m, exp_alerts: [] }
      - alertname: PlayfoldServiceDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, instance: folder }
            exp_annotations:
              summary: folder is down or not ready
              runbook_url: docs/operations/runbook.md#service-down
      - { alertname: PlayfoldServiceDown, eval_time: 9m, exp_alerts: [] }

  - name: an expected service is down if it keeps crashing before it is ready
    interval: 1m
    input_series:
      - { series: 'playfold:expected{component="runner", instance="runner"}', values: 1+0x6 }
      - { series: 'playfold_ready{component="runner", instance="a"}', values: _ 0 stale 0 stale 0 stale }
      - { series: 'playfold_ready{component="folder", instance="b"}', values: 1+0x6 }
    alert_rule_test:
      - alertname: PlayfoldServiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: runner }
            exp_annotations:
              summary: runner is down or not ready
              runbook_url: docs/operations/runbook.md#service-down

  - name: nothing answers once the last gateway and query service are gone
    interval: 1m
    input_series:
      - { series: 'playfold_ready{component="gateway"}', values: 1 stale }
      - { series: 'playfold_ready{component="query"}', values: 1+0x4 0+0x5 }
      - { series: 'playfold_ready{component="folder"}', values: 1+0x10 }
    alert_rule_test:
      - { alertname: PlayfoldNothingAnswers, eval_time: 6m, exp_alerts: [] }
      - alertname: PlayfoldNothingAnswers
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No gateway or query service is ready
              runbook_url: docs/operations/runbook.md#nothing-answers

  - name: a rolling build fires when it stalls, and not while it catches up
    interval: 1m
    input_series:
      - series: playfold_view_rolling{playbook="shop", view="sales", state="rebuilding"}
        values: 1 1 stale _ _ 1 1 1
      - series: playfold_view_rolling{playbook="shop", view="sales", state="stalled"}
        values: _ _ 1 1 1 stale
    alert_rule_test:
      - { alertname: PlayfoldRollingBuildStalled, eval_time: 1m, exp_alerts: [] }
      - alertname: PlayfoldRollingBuildStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, view: sales }
            exp_annotations:
              summary: The new version of shop/sales has stalled, and cannot take over
              runbook_url: docs/operations/runbook.md#rolling-build-stalled
      - { alertname: PlayfoldRollingBuildStalled, eval_time: 7m, exp_alerts: [] }

  - name: an output that keeps failing fires, and one that recovers does not
    interval: 1m
    input_series:
      - series: playfold_playbook_failing_outputs{playbook="shop", kind="changes"}
        values: 1x6 0
      - series: playfold_playbook_failing_outputs{playbook="shop", kind="trigger"}
        values: 1 1 0x5
    alert_rule_test:
      - { alertname: PlayfoldOutputFailing, eval_time: 4m, exp_alerts: [] }
      - alertname: PlayfoldOutputFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, kind: changes }
            exp_annotations:
              summary: "An output of shop cannot go on: changes"
              runbook_url: docs/operations/runbook.md#output-failing
      - { alertname: PlayfoldOutputFailing, eval_time: 7m, exp_alerts: [] }

  - name: values that stay missing fire whatever the cause, and a short rebuild does not
    interval: 1m
    input_series:
      - series: playfold_values_errors{playbook="shop", view="sales", kind="rebuilding"}
        values: 1 1 1 stale
      - series: playfold_values_errors{playbook="shop", view="sales", metric="cents", kind="raised"}
        values: _ _ _ 4 4 4 4 stale
      - series: playfold_values_errors{playbook="shop", view="brief", kind="rebuilding"}
        values: 1 1 1 stale
    alert_rule_test:
      - { alertname: PlayfoldValuesMissing, eval_time: 4m, exp_alerts: [] }
      - alertname: PlayfoldValuesMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, view: sales }
            exp_annotations:
              summary: Values of shop/sales are missing from its metrics
              runbook_url: docs/operations/runbook.md#values-missing
      - { alertname: PlayfoldValuesMissing, eval_time: 7m, exp_alerts: [] }

  - name: a failing scrape of values fires, unless the playbook has never been scraped
    interval: 1m
    input_series:
      - { series: 'up{job="playfold-values", instance="shop"}', values: 1 0+0x9 }
      - { series: 'up{job="playfold-values", instance="planned"}', values: 0+0x10 }
      - { series: 'up{job="playfold-values", instance="parcels"}', values: 1+0x10 }
    alert_rule_test:
      - { alertname: PlayfoldValuesNotScraped, eval_time: 5m, exp_alerts: [] }
      - alertname: PlayfoldValuesNotScraped
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: playfold-values, instance: shop }
            exp_annotations:
              summary: The values of shop cannot be scraped
              runbook_url: docs/operations/runbook.md#values-not-scraped
      - { alertname: PlayfoldServiceDown, eval_time: 6m, exp_alerts: [] }
