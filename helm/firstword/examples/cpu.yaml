# Piper on CPUs, with room for the loss of one replica of each stage.
lm: {min_replicas: 2, max_replicas: 4}
decoder: {min_replicas: 2, max_replicas: 8}
admission: {headroom_replicas: 1}
