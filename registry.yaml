# The built-in methods and benchmarks. docs/registry.md explains the keys.
# A tie in validation goes to the value listed first.

methods:
  # Shahroudy, Ng, Yang and Wang, TPAMI 2016: docs/mmmp.md

  l1:
    description: Lasso regression on skeleton, occupancy and surface-normal features.
    features: &modalities [skeleton-ftp, lop, local-hon4d]
    learners: [l1]
    grid: {l1.strength: [0.1, 0.03, 0.01]}
  l2:
    description: Ridge regression on skeleton, occupancy and surface-normal features.
    features: *modalities
    learners: [l2]
    grid: {l2.strength: [0.3, 0.1, 0.03]}
  mp:
    description: Multipart learning on the three modalities; each class selects a few joints.
    features: *modalities
    learners: [mp]
    grid: {mp.strength: [0.1, 0.03, 0.01]}
  mmmp:
    description: Multimodal multipart learning, the paper's full two-step method.
    features: *modalities
    learners: [mmmp]
    grid: {mmmp.strength: [0.1, 0.03, 0.01]}
  mmmp-paper:
    extends: mmmp
    description: MMMP with every setting that the paper states, and none of our departures.
    features:
      - skeleton-ftp: {pace: 0}
      - lop: {pace: 0, cell: 32, perspective: false}
      - local-hon4d: {pace: 0, frames: null, centring: 0}
    set: {mmmp.fit_intercept: false}
  mmmp-one-step:
    extends: mmmp
    description: Multimodal multipart learning without the first, per-modality step.
    set: {mmmp.two_step: false}
  mmmp-no-rows:
    extends: mmmp-one-step
    description: One-step MMMP without the row penalty, as in the paper's 252-split table.
    set: {mmmp.row_share: 0}
  mmmp-skeleton-lop:
    extends: mmmp
    description: MMMP on the skeleton and occupancy patterns.
    features: [skeleton-ftp, lop]
  mmmp-skeleton-hon4d:
    extends: mmmp
    description: MMMP on the skeleton and surface normals.
    features: [skeleton-ftp, local-hon4d]
  l2-skeleton:
    extends: l2
    description: Ridge regression on the skeleton alone.
    features: [skeleton-ftp]
  mp-skeleton:
    description: Multipart learning with the row penalty, on the skeleton alone.
    features: [skeleton-ftp]
    learners: [{mp: {row_share: 1}}]
    grid: {mp.strength: [0.03, 0.02, 0.05]}
  mp-lop:
    extends: mp-skeleton
    description: Multipart learning with the row penalty, on occupancy patterns alone.
    features: [lop]
  mp-hon4d:
    extends: mp-skeleton
    description: Multipart learning with the row penalty, on surface normals alone.
    features: [local-hon4d]

  # Mathematical Problems in Engineering 2018, article 8201509: docs/prediction.md

  prjo-dpmm:
    description: PRJO and DPMM by joint, group-sparse regression on partial clips, then LIBSVM.
    features: [prjo, dpmm]
    learners: [group-sparse, {libsvm: {sharpen: 2, progress_power: 2, break_ties: true}}]
    grid: {group-sparse.strength: [0.03, 0.01], libsvm.C: [0.2, 1]}
    prefixes: true
  prjo:
    extends: prjo-dpmm
    description: Early prediction from skeletons alone, with PRJO, the regression and LIBSVM.
    features: [prjo]
  libsvm:
    description: A linear LIBSVM straight on the features of MMMP.
    features: *modalities
    learners: [libsvm]
    grid: {libsvm.C: [1, 10, 0.3]}

  # The other methods in those papers' tables: docs/literature.md

  actionlet:
    description: The actionlet ensemble on joint offsets and occupancy patterns.
    features: [joint-offsets, lop]
    learners: [actionlet-ensemble]
  actionlet-skeleton:
    extends: actionlet
    description: The actionlet ensemble on joint offsets alone.
    features: [joint-offsets]
  bag-of-3d-points:
    description: Points on the outlines of three depth views, with an action graph of postures.
    features: [outline-points]
    learners: [action-graph]
  bipod:
    description: Histograms of turns in each joint's predicted path, with a chi-squared SVM.
    features: [bipod]
    learners: [{libsvm: {kernel: chi-squared, multiclass: one-vs-rest}}]
    grid: &costs {libsvm.C: [10, 100, 1]}
  cov3dj:
    description: Covariances of joint coordinates in a temporal hierarchy, with a linear SVM.
    features: [cov3dj]
    learners: [&linear-svm {libsvm: {multiclass: one-vs-rest}}]
    grid: *costs
  dl-gsgc:
    description: Sparse codes of joint motion on a dictionary for each class, with a linear SVM.
    features: &joint-motion
      - joint-motion: {posture: 0.6, bones: 0.3, trajectory: 2, standardize: true}
    learners: [dl-gsgc]
  dmm-hog:
    description: HOG of three depth motion maps, with a linear SVM.
    features: [dmm-hog]
    learners: [*linear-svm]
    grid: *costs
  dstip:
    description: A bag of words of depth cuboids at interest points, with an intersection SVM.
    features: [dstip]
    learners: [f-score-svm]
  eigenjoints:
    description: Principal components of joint differences, with naive-Bayes nearest neighbour.
    features: [eigenjoints]
    learners: [nbnn]
  hoj3d:
    description: Spherical histograms of joints as posture words, with a hidden Markov model a class.
    features: [hoj3d]
    learners: [posture-hmm]
  hon4d:
    description: Histograms of 4D normals over the whole body, with a polynomial SVM.
    features: [global-hon4d]
    learners: [{libsvm: {kernel: polynomial, degree: 2, multiclass: one-vs-rest}}]
    grid: *costs
  hopc:
    description: Histograms of principal axes in the point cloud, with an intersection SVM.
    features: [hopc]
    learners: [{libsvm: {kernel: intersection, multiclass: one-vs-rest}}]
    grid: *costs
  jas-hog2:
    description: Joint angle similarities and HOG² of the depth, with a linear SVM.
    features: [jas, joint-hog2, body-hog2]
    learners: [*linear-svm]
    grid: *costs
  lie-group:
    description: Curves of rigid motions between bones, warped to each class, with linear SVMs.
    features: [lie-curve]
    learners: [{warped-svm: {taper: true, signed_mean: false}}]
  mmtw:
    description: Maximum-margin temporal warping of joint motion to a template for each class.
    features: *joint-motion
    learners: [mmtw]
  orderlet:
    description: Boosted orderlets, which say which of a few skeleton measurements is smallest.
    features: [{orderlet-primitives: {multiscale: true}}]
    learners: [orderlet-boost]
  rop:
    description: Random occupancy patterns in space and time, selected for a linear SVM.
    features: [occupied-cells]
    learners: [rop-svm]

  # Modern baselines, which need an extra: docs/networks.md

  minirocket:
    description: MiniRocket convolutions of the joints' paths, with ridge regression.
    features: [minirocket]
    learners: [l2]
    grid: {l2.strength: [0.1, 0.03, 0.3]}
  st-gcn:
    description: A small spatial-temporal graph convolutional network.
    features: [joint-series]
    learners: [st-gcn]
  torch:
    description: Any PyTorch module, named by torch.module; by default a small temporal CNN.
    features: [joint-positions]
    learners: [{torch: {module: "bench_plugins.networks.modules.temporal_cnn:TemporalCNN"}}]
  ctr-gcn:
    extends: torch
    description: CTR-GCN on joints, at its published size, with its Northwestern-UCLA recipe.
    set:
      joint-positions.align: false
      torch.module: "bench_plugins.networks.modules.ctr_gcn:CTRGCN"
      torch.frames: 52
      torch.scaling: range
      torch.sampling: random
      torch.rotation: [60, 60, 0]
      torch.scale_jitter: 0
      torch.epochs: 65
      torch.repeats: 5
      torch.optimizer: sgd
      torch.learning_rate: 0.1
      torch.weight_decay: 0.0001
      torch.label_smoothing: 0
      torch.max_gradient_norm: null
      torch.schedule: step
      torch.warmup: 0.077  # 5 epochs
      torch.milestones: [0.769]  # after epoch 50
      torch.compile: true
  ctr-gcn-bone:
    extends: ctr-gcn
    description: CTR-GCN on bones, which are each joint minus its parent.
    set: {torch.stream: bone}
  ctr-gcn-motion:
    extends: ctr-gcn
    description: CTR-GCN on the frame differences of joints.
    set: {torch.stream: motion}
  ctr-gcn-bone-motion:
    extends: ctr-gcn
    description: CTR-GCN on the frame differences of bones.
    set: {torch.stream: bone-motion}
  ctr-gcn-4s:
    description: The four streams of CTR-GCN, fused with its authors' weights.
    ensemble: [ctr-gcn, ctr-gcn-bone, ctr-gcn-motion, ctr-gcn-bone-motion]
    weights: [0.6, 0.6, 0.4, 0.4]
  st-gcn-pp:
    extends: torch
    description: ST-GCN++ on joints, at its published size.
    set:
      torch.module: "bench_plugins.networks.modules.st_gcn_pp:STGCNPlusPlus"
      torch.frames: 64
      torch.scaling: none
      torch.epochs: 120
      torch.optimizer: sgd
      torch.learning_rate: 0.1
      torch.weight_decay: 0.0005
      torch.label_smoothing: 0
      torch.max_gradient_norm: null
      torch.warmup: 0.05
      torch.compile: true
  dd-net:
    extends: torch
    description: DD-Net on joint distances and two scales of motion, at its published size.
    set:
      torch.module: "bench_plugins.networks.modules.dd_net:DDNet"
      torch.scaling: none
      torch.median_filter: true
      torch.min_crop: 0.9
      torch.rotation: [0, 0, 0]
      torch.scale_jitter: 0
      torch.epochs: 400
      torch.batch_size: 4096
      torch.learning_rate: 0.001
      torch.weight_decay: 0
      torch.label_smoothing: 0
      torch.max_gradient_norm: null
      torch.schedule: plateau
      torch.warmup: 0

  # Our own: docs/best.md

  best-skeleton:
    description: Our recommended method for skeletons. Moments of motion, with kernel ridge.
    features: [skeleton-moments]
    learners: [{kernel-ridge: {sharpness: 0.5}}]
    augment: [mirror, opening]
  best:
    extends: best-skeleton
    description: Our recommended method for skeletons and depth. It adds moments of 4D normals.
    features:
      - skeleton-moments
      - body-normals: {weight: 0.4, compact: true}
      - hand-normals: {weight: 0.55, compact: true}
  body-moments:
    description: Wider moments of a whole body's motion, at a finer time step, with kernel ridge.
    features: [limb-moments, bone-moments, joint-headings, joint-turns]
    learners: [kernel-ridge]
    augment: [mirror, opening]
  best-ensemble:
    description: The mean of best-skeleton's and body-moments' scores.
    ensemble: [best-skeleton, body-moments]

benchmarks:
  quickstart:
    description: The four learners on generated people. Needs no data.
    datasets: [synthetic]
    methods: [l1, l2, mp, mmmp]

  standard:
    description: The standard suite. Every applicable method on each dataset that is present.
    suite: true
    datasets: [msr-action3d, msr-daily-activity3d, utkinect, utd-mhad, nw-ucla, sbu-interaction,
               msrc-12, penn-action]
    methods: [best-skeleton, l2-skeleton, mp-skeleton, prjo, actionlet-skeleton, bipod, cov3dj,
              eigenjoints, hoj3d, lie-group, minirocket, best-ensemble, st-gcn,
              dl-gsgc, mmtw, orderlet,
              best, l1, l2, mp, mmmp, mmmp-one-step, mmmp-no-rows, mmmp-paper, mmmp-skeleton-lop,
              mmmp-skeleton-hon4d, mp-lop, mp-hon4d, libsvm, prjo-dpmm, actionlet, dmm-hog, hon4d,
              jas-hog2, bag-of-3d-points, dstip, hopc, rop]

  mmmp-table-1:
    description: The MMMP paper's Table I. Three norms over the 252 splits of DailyActivity3D.
    datasets: [msr-daily-activity3d]
    protocols: [all-halves]
    methods: &norms [l2, mp, mmmp-no-rows]
  mmmp-table-2:
    description: The MMMP paper's Table II. The four learners on DailyActivity3D.
    datasets: [msr-daily-activity3d]
    methods: [l1, l2, mp, mmmp]
  mmmp-table-3:
    description: The MMMP paper's Table III. Each choice of modalities on DailyActivity3D.
    include: [mmmp-table-3-skeleton]
    datasets: [msr-daily-activity3d]
    methods: [mp-lop, mp-hon4d, mmmp-skeleton-lop, actionlet, dstip, mmmp-skeleton-hon4d, mmmp]
  mmmp-table-3-skeleton:
    description: The rows of the MMMP paper's Table III that need no depth.
    datasets: [msr-daily-activity3d]
    methods: [mp-skeleton, actionlet-skeleton, orderlet]
  mmmp-table-4:
    description: The MMMP paper's Table IV. The three action subsets of Action3D.
    datasets: [msr-action3d]
    protocols: [action-subsets]
    set: {dataset.all_clips: true}
    methods: [mmmp, dl-gsgc, jas-hog2, lie-group, dmm-hog, eigenjoints, hoj3d, bag-of-3d-points]
  mmmp-table-5:
    description: The MMMP paper's Table V. All twenty classes of Action3D.
    datasets: [msr-action3d]
    set: {dataset.all_clips: true}
    methods: [mmmp, mmtw, hopc, lie-group, dstip, hon4d, actionlet, rop, dmm-hog]
  mmmp-table-6:
    description: The MMMP paper's Table VI. 3D Action Pairs.
    datasets: [action-pairs]
    methods: [mmmp, hopc, mmtw, hon4d, actionlet, dmm-hog]
  mmmp-leave-one-out:
    description: The MMMP paper's leave-one-subject-out run on DailyActivity3D.
    datasets: [msr-daily-activity3d]
    protocols: [leave-one-subject-out]
    methods: [mmmp]
  action3d-252-splits:
    description: The comparison of the MMMP paper's Table I, on Action3D.
    datasets: [msr-action3d]
    protocols: [all-halves]
    methods: *norms

  prediction-paper:
    description: The prediction paper's whole-clip table, confusion matrices and early curves.
    datasets: [msr-daily-activity3d, utkinect, sysu-3dhoi]
    methods: [prjo-dpmm, prjo, bipod]
    early: true
  prediction-paper-skeleton:
    description: The part of the prediction paper's experiments that needs no depth.
    datasets: [msr-daily-activity3d, utkinect, sysu-3dhoi]
    methods: [prjo, bipod]
    early: true

  leaderboard-skeleton:
    description: Ten skeleton methods on four datasets.
    datasets: [msr-action3d, msr-daily-activity3d, utkinect, utd-mhad]
    methods: [best-skeleton, l2-skeleton, mp-skeleton, prjo, actionlet-skeleton, bipod, cov3dj,
              eigenjoints, hoj3d, lie-group]
  leaderboard-depth:
    description: Every method that needs depth, on Action3D.
    datasets: [msr-action3d]
    methods: [best, l1, l2, mp, mmmp, mmmp-one-step, libsvm, prjo-dpmm, actionlet, dmm-hog, hon4d,
              jas-hog2, bag-of-3d-points, dstip, hopc, rop]
  leaderboard-extras:
    description: The baselines that need aeon and PyTorch, on four datasets.
    datasets: [msr-action3d, msr-daily-activity3d, utkinect, utd-mhad]
    methods: [minirocket, st-gcn]
    seeds: 3
  leaderboard:
    description: The skeleton and depth leaderboards.
    include: [leaderboard-skeleton, leaderboard-depth]
