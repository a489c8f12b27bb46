# Each agent sees all of the machine's AMD GPUs and offers its quarter of them.
services:
  agent-1: &gpus
    devices: [/dev/kfd, /dev/dri]
    group_add:
      - ${RENDER_GID:?set RENDER_GID=$$(stat -c %g /dev/kfd)}
  agent-2: *gpus
  agent-3: *gpus
  agent-4: *gpus
