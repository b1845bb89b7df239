# Gives the server this machine's GPUs. It needs the NVIDIA Container Toolkit.
services:
  tensorhold:
    image: tensorhold:gpu
    build:
      target: gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
