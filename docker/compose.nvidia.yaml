# Each agent sees all of the machine's NVIDIA GPUs and offers its quarter of them.
services:
  agent-1: &gpus
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
  agent-2: *gpus
  agent-3: *gpus
  agent-4: *gpus
