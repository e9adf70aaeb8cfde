import pickle

import pytest
from numpy.testing import assert_allclose

import bench_core
from bench_core import InputError
from tests.plugins.datasets import formats


def test_clips_are_lazy_and_aligned_with_labels_subjects_and_ids(tmp_path):
    formats.write_utd(tmp_path / "data", [(10, 2, 1), (2, 1, 3)], depth=False)
    dataset = bench_core.load_dataset("utd-mhad", data=str(tmp_path / "data"), subset="two")
    assert dataset.ids == ["a2_s1_t3", "a10_s2_t1"]
    assert dataset.labels == ["swipe right", "circle anticlockwise"]
    assert (dataset.subjects, dataset.groups[0], len(dataset)) == (["1", "2"], {"take": "3"}, 2)
    (tmp_path / "data" / "Skeleton" / "a2_s1_t3_skeleton.mat").unlink()
    (clip,) = pickle.loads(pickle.dumps(dataset.clips[1:]))
    assert_allclose(clip.pose(), formats.generate_clip(10, 2, 1).pose(dataset.joints))
    with pytest.raises(InputError, match="a2_s1_t3"):
        dataset.clips[0]


def test_settings_reach_the_dataset_and_other_settings_are_refused():
    settings = {"dataset.subjects": 2, "dataset.classes": 3, "dataset.takes": 1}
    assert len(bench_core.load_dataset("synthetic", settings=settings).clips) == 6
    with pytest.raises(InputError, match=r"only dataset\.OPTION can be set here, got folds"):
        bench_core.load_dataset("synthetic", settings={"folds": 2})


def test_incomplete_copy_is_refused(tmp_path):
    formats.write_utd(tmp_path / "data", formats.SINGLE_KEY, depth=False)
    with pytest.raises(InputError, match="incomplete"):
        bench_core.load_dataset("utd-mhad", data=tmp_path / "data")
