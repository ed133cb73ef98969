apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [gateway.yaml, query.yaml, folder.yaml]
components: [../pod]

# Its name carries a hash, so a changed setting restarts the pods.
configMapGenerator:
  - name: playfold
    literals: [PLAYFOLD_CONNECT_SECONDS=60]

patches:
  - path: serving-pod.yaml
    target: { kind: Deployment, name: "playfold-(gateway|query)" }
