# Accuracies from the literature, in percent. Reports show them beside measured ones, and no
# statistic uses them. `method` is the registry's name for the same method, where it has one.
#
# Shahroudy, Ng, Yang and Wang, "Multimodal Multipart Learning for Action Recognition in Depth
# Videos", quote their rivals' figures from those papers, whose subject splits may differ.
# Their own Action3D figures count all 567 clips, so only that variant pairs them with `mmmp`.
published:
  - {<<: &all-clips {dataset: msr-action3d (all_clips=true), method: mmmp, name: MMMP},
     protocol: cross-subject, accuracy: 93.1, source: "Shahroudy et al., TPAMI 2016, Table V"}
  - {<<: *all-clips, protocol: action-subsets, accuracy: 98.2, source: "Shahroudy et al., TPAMI 2016, Table IV"}

  - {<<: &table-V {dataset: msr-action3d, protocol: cross-subject, source: "Shahroudy et al., TPAMI 2016, Table V"},
     name: MMMP, accuracy: 93.1, note: &on-567 "Measured on all 567 clips, not these 557."}
  - {<<: *table-V, method: mmtw, name: MMTW, accuracy: 92.7, note: &quoted Quoted from its own paper.}
  - {<<: *table-V, method: hopc, name: HOPC, accuracy: 91.6, note: *quoted}
  - {<<: *table-V, method: lie-group, name: Lie group, accuracy: 89.5, note: *quoted}
  - {<<: *table-V, method: dstip, name: DSTIP, accuracy: 89.3, note: *quoted}
  - {<<: *table-V, method: hon4d, name: HON4D, accuracy: 88.9, note: *quoted}
  - {<<: *table-V, method: actionlet, name: Actionlet ensemble, accuracy: 88.2, note: *quoted}
  - {<<: *table-V, method: dmm-hog, name: DMM-HOG, accuracy: 85.5, note: *quoted}
  - {<<: *table-V, method: rop, name: Random occupancy patterns, accuracy: 86.5, source: "Shahroudy et al., TPAMI 2016, Table IV",
     note: "Its own paper names no action subsets: all 20 classes, half the subjects training, mean of ten runs."}

  - {dataset: msr-action3d, protocol: cross-subject, source: "doi:10.1109/TCSVT.2018.2871660",
     name: HBPL, accuracy: 94.87, note: Skeleton only; from the authors' README.}

  - {<<: &point-clouds {dataset: msr-action3d (all_clips=true), protocol: first-five-long, source: README of Motion PointNet},
     name: PST-Transformer, accuracy: 93.73, note: "Depth; 269 of 287 test clips."}
  - {<<: *point-clouds, name: P4Transformer, accuracy: 90.94, note: "Depth; 261 of 287 test clips, at its best epoch on them."}
  - {<<: *point-clouds, protocol: first-five-long (min_frames=25), source: "arXiv:2404.04720", name: Motion PointNet,
     accuracy: 97.52, note: "Depth. The protocol is inferred: 275 of the 282 test clips with 25 frames or more."}

  - {<<: &table-IV {dataset: msr-action3d, protocol: action-subsets, source: "Shahroudy et al., TPAMI 2016, Table IV"},
     name: MMMP, accuracy: 98.2, note: *on-567}
  - {<<: *table-IV, method: dl-gsgc, name: DL-GSGC, accuracy: 96.7, note: *quoted}
  - {<<: *table-IV, method: jas-hog2, name: JAS + HOG2, accuracy: 94.8, note: *quoted}
  - {<<: *table-IV, method: lie-group, name: Lie group, accuracy: 92.5, note: *quoted}
  - {<<: *table-IV, method: dmm-hog, name: DMM-HOG, accuracy: 91.6, note: *quoted}
  - {<<: *table-IV, method: eigenjoints, name: EigenJoints, accuracy: 83.3, note: *quoted}
  - {<<: *table-IV, method: hoj3d, name: HOJ3D, accuracy: 79, note: *quoted}
  - {<<: *table-IV, method: bag-of-3d-points, name: Bag of 3D points, accuracy: 74.7, note: *quoted}

  - {<<: &table-II {dataset: msr-daily-activity3d, protocol: first-five, source: "Shahroudy et al., TPAMI 2016, Table II"},
     method: mmmp, name: MMMP, accuracy: 91.25}
  - {<<: *table-II, method: mp, name: MP, accuracy: 88.13}
  - {<<: *table-II, method: l2, name: L2, accuracy: 87.5}
  - {<<: *table-II, method: l1, name: L1, accuracy: 86.88}

  - {<<: &table-III {dataset: msr-daily-activity3d, protocol: first-five, source: "Shahroudy et al., TPAMI 2016, Table III"},
     method: mp-skeleton, name: "MP, skeleton", accuracy: 79.38}
  - {<<: *table-III, method: actionlet-skeleton, name: "Actionlet ensemble, skeleton", accuracy: 74, note: *quoted}
  - {<<: *table-III, method: orderlet, name: "Orderlet, skeleton", accuracy: 73.8, note: *quoted}
  - {<<: *table-III, method: mp-lop, name: "MP, LOP", accuracy: 79.38}
  - {<<: *table-III, name: "Actionlet ensemble, LOP", accuracy: 61, note: *quoted}
  - {<<: *table-III, method: mp-hon4d, name: "MP, HON4D", accuracy: 81.88}
  - {<<: *table-III, name: Local HON4D, accuracy: 80, note: *quoted}
  - {<<: *table-III, method: mmmp-skeleton-lop, name: "MMMP, skeleton + LOP", accuracy: 88.13}
  - {<<: *table-III, method: actionlet, name: "Actionlet ensemble, skeleton + LOP", accuracy: 85.75, note: *quoted}
  - {<<: *table-III, method: mmmp-skeleton-hon4d, name: "MMMP, skeleton + HON4D", accuracy: 89.38}
  - {<<: *table-III, name: "MMTW, skeleton + HON4D", accuracy: 88.75, note: *quoted}
  - {<<: *table-III, method: dstip, name: DSTIP, accuracy: 88.2, note: *quoted}

  - {<<: &table-I {dataset: msr-daily-activity3d, protocol: all-halves, source: "Shahroudy et al., TPAMI 2016, Table I"},
     method: mmmp-no-rows, name: MMMP, accuracy: 84.03, note: ± 2.16; no row penalty.}
  - {<<: *table-I, method: mp, name: MP, accuracy: 81.55, note: ± 2.43; no row penalty.}
  - {<<: *table-I, method: l2, name: L2, accuracy: 80.61, note: ± 2.49.}

  - {dataset: msr-daily-activity3d, protocol: leave-one-subject-out, source: "Shahroudy et al., TPAMI 2016",
     method: mmmp, name: MMMP, accuracy: 97.5}

  - {<<: &table-VI {dataset: action-pairs, protocol: last-five, source: "Shahroudy et al., TPAMI 2016, Table VI"},
     method: mmmp, name: MMMP, accuracy: 100}
  - {<<: *table-VI, method: hopc, name: HOPC, accuracy: 98.33, note: *quoted}
  - {<<: *table-VI, method: mmtw, name: MMTW, accuracy: 97.22, note: *quoted}
  - {<<: *table-VI, method: hon4d, name: HON4D, accuracy: 96.67, note: *quoted}
  - {<<: *table-VI, method: actionlet, name: Actionlet ensemble, accuracy: 82.22, note: *quoted}
  - {<<: *table-VI, method: dmm-hog, name: DMM-HOG, accuracy: 66.11, note: *quoted}

  - {dataset: utkinect, protocol: cross-subject, source: "doi:10.1109/TCSVT.2018.2871660",
     name: HBPL, accuracy: 97, note: Skeleton only; from the authors' README.}

  - {<<: &nw-ucla {dataset: nw-ucla, protocol: cross-view-with-duplicates, source: &kgs-gcn "README of KGS-GCN (Chen et al., IEEE Sensors Journal)"},
     name: SkateFormer, accuracy: 98.3, note: &second-hand Second-hand; apparently with the 95 duplicates.}
  - {<<: *nw-ucla, name: DeGCN, accuracy: 97.2, note: *second-hand}
  - {<<: *nw-ucla, name: InfoGCN, accuracy: 96.6, note: *second-hand}
  - {<<: *nw-ucla, method: ctr-gcn, name: "CTR-GCN, four streams", accuracy: 96.5, note: *second-hand}

  - {<<: &penn {dataset: penn-action, protocol: train-test, source: *kgs-gcn}, name: KGS-GCN, accuracy: 99.5}
  - {<<: *penn, name: FreqMixFormer, accuracy: 99.7, note: Second-hand.}
  - {<<: *penn, method: ctr-gcn, name: CTR-GCN, accuracy: 96.9, note: Second-hand.}
  - {<<: *penn, name: MS-G3D, accuracy: 96.1, note: Second-hand.}

  - {<<: &sbu {dataset: sbu-interaction, protocol: five-fold},
     name: DeepGRU, accuracy: 95.5, source: README of DeepGRU, note: Approximate.}
  - {<<: *sbu, name: e2eET, accuracy: 93.96, source: README of e2eET}
