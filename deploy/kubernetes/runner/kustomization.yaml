# List it beside the base, for reasoning functions, workflows and tests of cards.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [runner.yaml]
components: [../pod]
