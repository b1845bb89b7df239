channels: [conda-forge, nodefaults]
dependencies: [actionlint, buf, docker-compose, grpcurl, kustomize]
