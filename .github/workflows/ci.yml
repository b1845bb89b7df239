name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: tests, command: .ci/run}
          - {name: conda, command: scripts/check-packages conda}
          - {name: image, command: scripts/check-packages image}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # For buildah, and for the tests that make a network namespace.
      options: --privileged
    steps:
      - run: apt-get update && apt-get install -y buildah bzip2 ca-certificates git python3-venv
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - uses: actions/cache@v4
        with:
          path: ~/.cache
          key: ${{ matrix.name }}-${{ github.sha }}
          restore-keys: ${{ matrix.name }}-
      - run: ${{ matrix.command }}
