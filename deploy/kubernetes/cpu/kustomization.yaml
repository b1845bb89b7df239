# One server without a GPU. It needs the secret `tensorhold`; docs/deploy.md says how to make it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, statefulset.yaml]
labels:
  - pairs: {app.kubernetes.io/name: tensorhold}
    includeSelectors: true
