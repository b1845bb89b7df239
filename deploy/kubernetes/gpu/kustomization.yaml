# One server with one GPU of 80 GB. The cluster needs NVIDIA's device plugin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cpu]
images:
  - {name: tensorhold, newTag: gpu}
patches:
  - target: {kind: StatefulSet}
    patch: |
      - {op: replace, path: /spec/template/spec/terminationGracePeriodSeconds, value: 1320}
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 400Gi}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--devices=cuda:0"}
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          requests: {cpu: "8", memory: 64Gi}
          limits: {memory: 64Gi, nvidia.com/gpu: 1}
      - op: add
        path: /spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
