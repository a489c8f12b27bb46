name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:12
      # The tests make namespaces for their Slurm cluster and their hosts.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - run: ./dev test
