# Gloo and NCCL listen on any free port, and ask for no token; so only the servers may reach those.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tensorhold
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tensorhold}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: grpc}, {port: health}, {port: metrics}]
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tensorhold}
