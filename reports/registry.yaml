# The ablations behind the reports. Run one with `--registry reports/registry.yaml`.

methods:
  prjo-dpmm-fixed-labels:
    extends: prjo-dpmm
    description: A partial clip's label is the share observed.
    set: {group-sparse.labels: fixed}
  prjo-dpmm-hard-labels:
    extends: prjo-dpmm
    description: A partial clip has the whole clip's label.
    set: {group-sparse.labels: hard}
  prjo-dpmm-free-labels:
    extends: prjo-dpmm
    description: Labels are learned with no hold on their mean.
    set: {group-sparse.label_mean: null}
  prjo-dpmm-ridge:
    extends: prjo-dpmm
    description: A ridge penalty in place of the group penalty.
    set: {group-sparse.norm: ridge}
    grid: {group-sparse.strength: [0.5, 0.15], libsvm.C: [0.2, 1]}
  prjo-dpmm-no-svm:
    extends: prjo-dpmm
    description: The regression's highest score decides.
    learners: [group-sparse]
  prjo-dpmm-paper-features:
    extends: prjo-dpmm
    description: PRJO and DPMM without the angles, signs and pyramid that we add to them.
    features: [{prjo: {angles: [turn]}}, {dpmm: {signed: false, levels: 1}}]

benchmarks:
  prediction-claims:
    description: The claims of the PRJO and DPMM paper, each as one change to prjo-dpmm.
    datasets: [msr-action3d]
    methods: [prjo-dpmm, prjo, prjo-dpmm-fixed-labels, prjo-dpmm-hard-labels, prjo-dpmm-free-labels,
              prjo-dpmm-ridge, prjo-dpmm-no-svm, prjo-dpmm-paper-features]
    early: true
  robustness-questions:
    description: Sparse parts and depth under a bad skeleton, with each of Action3D's subjects tested once.
    datasets: [msr-action3d]
    protocols: [two-fold]
    methods: [mmmp, mp, l2, best, mp-skeleton, l2-skeleton, best-skeleton]
    robustness: [joint-jitter, joint-loss, limb-loss, skeleton-drift]

protocols:
  two-fold: {use: subject-k-fold, folds: 2}
