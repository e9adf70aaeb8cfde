# Every key of the first registry format.
plugins: []
datasets:
  few: {use: synthetic, description: Four people., subjects: 4, classes: 3, takes: 1, frames: 10}
protocols:
  first-two: {use: subjects, train: [1, 2]}
methods:
  chained:
    description: Ridge regression, then an SVM.
    features: [{skeleton-ftp: {levels: 2}}]
    learners: [l2, sklearn.svm.SVC]
    grid: {l2.strength: [1, 0.1]}
    set: {SVC.C: 10}
    folds: 2
    prefixes: false
    augment: [mirror]
  extended: {extends: l2-skeleton, set: {skeleton-ftp.pace: 0}}
benchmarks:
  inner: {datasets: [few], methods: [chained]}
  outer:
    description: Both methods.
    datasets: [few]
    protocols: [first-two]
    methods: [extended]
    set: {skeleton-ftp.levels: 1}
    vary: {l2.strength: [1, 0.1]}
    early: true
    seeds: 1
    include: [inner]
published:
  - {dataset: few, protocol: first-two, method: chained, name: Chance, accuracy: 33.3, source: Arithmetic, note: Three classes.}
