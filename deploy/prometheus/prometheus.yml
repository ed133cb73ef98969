# For docker-compose.yml. The alerts and dashboards expect the jobs to have these names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml, expected.yml, values.yml]

scrape_configs:
  - job_name: playfold
    static_configs:
      - targets: ["gateway:9180", "query:9181"]
    # One name has an address for each folder, and each reports only the playbooks that it owns.
    dns_sd_configs:
      - names: [folder]
        type: A
        port: 8082
        refresh_interval: 15s
      - names: [runner]
        type: A
        port: 8083
        refresh_interval: 15s
      - names: [sources, ingest]
        type: A
        port: 8084
        refresh_interval: 15s

  # The views' own `metrics`. Each target is a playbook's id, which becomes the path and `instance`.
  - job_name: playfold-values
    authorization:
      credentials_file: /secrets/prometheus/token
    file_sd_configs:
      - files: [playbooks.yml]
        refresh_interval: 15s
    relabel_configs:
      - source_labels: [__address__]
        target_label: instance
      - source_labels: [__address__]
        target_label: __metrics_path__
        replacement: /v1/playbooks/$1/metrics
      - target_label: __address__
        replacement: query:8081
