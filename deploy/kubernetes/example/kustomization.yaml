# Copy this folder to another name in the same directory, and set the image and your Kafka.
# See docs/operations/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: playfold
resources:
  - ../base
  - ../runner
  - ../sources
  # For one topic in a pod of its own, once its playbook exists and its file names your topic:
  # - ../ingest

images:
  - name: playfold
    newName: registry.example/playfold
    newTag: 0.1.0

configMapGenerator:
  - name: playfold
    behavior: merge
    literals:
      - PLAYFOLD_BOOTSTRAP=kafka.example:9093
      - PLAYFOLD_KAFKA_SECURITY_PROTOCOL=SASL_SSL
      - PLAYFOLD_KAFKA_SASL_MECHANISM=SCRAM-SHA-512
      - PLAYFOLD_KAFKA_SSL_CA_LOCATION=/secrets/kafka/ca.crt
