# Adds TLS, from the keys tls.crt and tls.key of the secret.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: StatefulSet}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-cert=/etc/tensorhold/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-key=/etc/tensorhold/tls.key}
