# For the Prometheus Operator: the job `playfold-values` of deploy/prometheus/kubernetes.yml.
# A PodMonitor would scrape every replica, and so repeat each value.
apiVersion: monitoring.coreos.com/v1alpha1
kind: ScrapeConfig
metadata:
  name: playfold-values
spec:
  scrapeInterval: 15s
  authorization:
    credentials: { name: playfold-prometheus, key: token }
  staticConfigs:
    # Your playbooks' ids.
    - targets: [shop]
      labels: { namespace: playfold }
  relabelings:
    - targetLabel: job
      replacement: playfold-values
    - sourceLabels: [__address__]
      targetLabel: instance
    - sourceLabels: [__address__]
      targetLabel: __metrics_path__
      replacement: /v1/playbooks/$1/metrics
    - targetLabel: __address__
      replacement: playfold-query.playfold.svc:8081
