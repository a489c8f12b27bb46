# A coordinator and four agents on one machine. docs/clusters.md has the commands.
x-common: &common
  image: ${IMAGE:-coord}
  # The owner of the suite and of the keys.
  user: ${RUN_AS:?set RUN_AS=$$(id -u):$$(id -g)}

services:
  coordinator:
    <<: *common
    entrypoint: [coord]
    command: [run, --nodes=4, --sync, --key=/run/secrets/cluster-key]
    working_dir: /suite
    volumes:
      - ${SUITE:-../examples/demo}:/suite
    secrets: [cluster-key]

  agent-1: &agent
    <<: *common
    command: [--name=agent-1, --part=1/4]
    environment:
      COORD_CONNECT: coordinator
      COORD_KEY: /run/secrets/agent-key
      COORD_WORKDIR: /tmp/suites
    shm_size: 8g
    secrets: [agent-key]
  agent-2:
    <<: *agent
    command: [--name=agent-2, --part=2/4]
  agent-3:
    <<: *agent
    command: [--name=agent-3, --part=3/4]
  agent-4:
    <<: *agent
    command: [--name=agent-4, --part=4/4]

secrets:
  cluster-key:
    file: ${KEY:-~/.config/coord/cluster.key}
  agent-key:
    file: ${KEY:-~/.config/coord/cluster.key}.agent
