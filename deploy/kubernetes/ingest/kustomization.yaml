# List it beside the base. Give it a file like orders.yaml for each topic to copy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [orders.yaml]
components: [../pod]
