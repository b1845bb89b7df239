# Three servers that a client can form a cluster of. Server N is tensorhold-N.tensorhold:50051.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [networkpolicy.yaml]
patches:
  - target: {kind: StatefulSet}
    patch: |
      - {op: replace, path: /spec/replicas, value: 3}
      - {op: add, path: /spec/podManagementPolicy, value: Parallel}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --cluster-interface=eth0}
      # For NCCL, which needs more than a container's 64 MiB.
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: shm, mountPath: /dev/shm}}
