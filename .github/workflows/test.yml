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

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      image: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update -qq && apt-get install -qq python3-pytest
      - uses: ./
        with:
          args: --nodes 2 --launcher local
          working-directory: examples/demo
