from functools import partial

import numpy as np
import pytest

from bench_core import Arrays, InputError
from bench_core.config import load_registry
from bench_core.config.sources import find_source
from bench_core.data import file_digests
from bench_core.data.loader import build_dataset_index, list_clips
from bench_core.storage.cache import Cache
from bench_core.workflows.pool import start_pool
from bench_plugins.datasets.msr_daily_activity3d import MSRDailyActivity3D
from tests.plugins.datasets import formats

POSES = [formats.generate_clip(1, subject).pose(formats.SDK) for subject in range(1, 4)]


@pytest.fixture(scope="module")
def registry():
    return load_registry()


@pytest.fixture
def build_index(registry, tmp_path):
    def index_dataset(dataset, data=None, **options):
        source, cache = find_source(registry, dataset, data), Cache(tmp_path / "cache")
        with start_pool(registry, jobs=0) as pool:
            return build_dataset_index(source, list_clips(source, cache), cache, pool, **options)

    return index_dataset


def make_arrays(skeletons, **options):
    return Arrays(skeletons, range(len(skeletons)), joints=formats.SDK, **options)


def test_clip_with_nobody_is_named_and_excluded(build_index, capsys):
    index = build_index(make_arrays([POSES[0], POSES[1] * np.nan, POSES[2]], ids=list("abc")))
    assert [record.id for record in index.records] == ["a", "c"]
    assert [summary.frames for summary in index.summaries] == [len(POSES[0]), len(POSES[2])]
    assert index.listing.excluded == {"b": "nobody is tracked in any frame"}
    assert "nobody is tracked: b" in capsys.readouterr().err
    with pytest.raises(InputError, match="nobody is tracked in any clip"):
        build_index(make_arrays([0 * POSES[0]]))


@pytest.mark.parametrize(
    ("partner_moves", "single_count", "expected"),
    [(True, 9, True), (True, 10, False), (False, 0, False)],
)
def test_interactions_need_a_moving_partner_in_a_tenth_of_clips(
    build_index, partner_moves, single_count, expected
):
    actor = POSES[0][0] + np.linspace(0, 0.5, 20)[:, None, None]
    partner = np.add(actor if partner_moves else actor[[0] * 20], (1, 0, 0))
    index = build_index(make_arrays([np.stack([actor, partner]), *[actor] * single_count]))
    assert index.has_interactions == expected


def test_only_a_nonstandard_graph_changes_the_fingerprint(build_index):
    standard = build_index(make_arrays(POSES))
    names = [(formats.SDK[parent], formats.SDK[child]) for parent, child in standard.bones]
    assert build_index(make_arrays(POSES, bones=names)).fingerprint == standard.fingerprint
    custom = build_index(make_arrays(POSES, bones=[("head", "left_hand")]))
    assert (custom.bones, custom.fingerprint == standard.fingerprint) == ([(3, 7)], False)


def test_fingerprint_matches_the_first_release(build_index):
    skeleton = np.arange(120).reshape(2, 20, 3) / 64
    dataset = Arrays([skeleton], ["wave"], ["ann"], formats.SDK)
    assert build_index(dataset).fingerprint == "9313888a95183cbdd9e60168884e9b56"


def test_ignore_cache_hashes_and_decodes_again(build_index, tmp_path, monkeypatch):
    formats.write_daily(tmp_path / "data", formats.SINGLE_KEY)
    calls = []

    def record_calls(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: calls.append(name) or function(*args))

    monkeypatch.setattr(file_digests, "MIN_CACHEABLE_AGE_NS", -(10**9))
    build = partial(build_index, "msr-daily-activity3d", tmp_path / "data")
    depth_keys = build().depth_keys
    record_calls(file_digests, "_hash_file")
    record_calls(MSRDailyActivity3D, "load")
    assert (build().depth_keys, calls) == (depth_keys, [])
    assert build(ignore_cache=True).depth_keys == depth_keys
    assert calls == ["_hash_file", "load", "_hash_file"]
