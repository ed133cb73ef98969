apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

labels:
  - pairs: { app.kubernetes.io/name: playfold }
    includeSelectors: true

patches:
  - path: every-pod.yaml
    target: { kind: Deployment }
