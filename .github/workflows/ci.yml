name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    container: debian:bookworm
    timeout-minutes: 90
    steps:
      - name: Install what the scripts start from
        run: |
          apt-get update -qq
          apt-get install -y -qq bzip2 ca-certificates curl g++ git openjdk-17-jdk-headless procps python3-dev python3-venv
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Run every check
        run: .ci/run
