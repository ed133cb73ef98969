# For a Prometheus that runs in the cluster and may list and watch the namespace's pods.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: playfold
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [playfold]
        selectors:
          - role: pod
            label: app.kubernetes.io/name=playfold
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_phase]
        regex: metrics;Running
        action: keep
      - source_labels: [__meta_kubernetes_namespace]
        target_label: namespace
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance

  # The views' own `metrics`. Every replica has the same values, so this asks the Service once.
  # Each target is a playbook's id, which becomes the path and `instance`.
  - job_name: playfold-values
    scrape_interval: 15s
    authorization:
      # A reader's token, mounted in Prometheus' pod.
      credentials_file: /secrets/prometheus/token
    static_configs:
      - targets: [shop]
        labels: { namespace: playfold }
    relabel_configs:
      - source_labels: [__address__]
        target_label: instance
      - source_labels: [__address__]
        target_label: __metrics_path__
        replacement: /v1/playbooks/$1/metrics
      - target_label: __address__
        replacement: playfold-query.playfold.svc:8081
