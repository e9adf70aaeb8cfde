# From the MMMP paper's stated settings to our defaults. Each method adds one change to the last.

methods:
  with-intercept:
    extends: mmmp-paper
    description: An unpenalized intercept.
    set: {mmmp.fit_intercept: true}
  with-smaller-lop-box:
    extends: with-intercept
    description: LOP's box is 60 pixels wide at 2.5 m, and scales with distance.
    set: {lop.cell: 20, lop.perspective: true}
  with-32-hon4d-frames:
    extends: with-smaller-lop-box
    description: HON4D on 32 frames per clip.
    set: {local-hon4d.frames: 32}
  with-hon4d-centring:
    extends: with-32-hon4d-frames
    description: Most of a joint's mean HON4D histogram is subtracted.
    set: {local-hon4d.centring: 0.7}
  with-motion-resampling:
    extends: with-hon4d-centring
    description: Pyramid windows follow the motion. This is `mmmp`.
    set: {skeleton-ftp.pace: 0.8, lop.pace: 0.8, local-hon4d.pace: 0.8}

benchmarks:
  mmmp-ablation:
    description: From mmmp-paper to mmmp, one change at a time, on all of Action3D's clips.
    datasets: [msr-action3d]
    protocols: [cross-subject, action-subsets]
    set: {dataset.all_clips: true}
    methods: [mmmp-paper, with-intercept, with-smaller-lop-box, with-32-hon4d-frames,
              with-hon4d-centring, with-motion-resampling]
