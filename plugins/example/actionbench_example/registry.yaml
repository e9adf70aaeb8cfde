methods:
  example:
    description: Nearest class mean of the joint trajectories.
    features: [example-paths]
    learners: [example-centroids]
    grid:  # chosen by validation on the training subjects
      example-centroids.shrinkage: [10, 1, 0.1]

benchmarks:
  example:
    description: The example method against MMMP, on synthetic clips.
    datasets: [synthetic]
    methods: [example, mmmp]
