"""A stream gives, after each frame, the prediction for its window as a clip."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import bench_core
from bench_core import Clip, InputError
from tests.core.inference.helpers import SMALL_DATASET, assert_predictions_close, load_clips


def test_stream_equals_prediction_on_window(workspace):
    model = bench_core.train("prjo-dpmm", "model.abm", dataset=SMALL_DATASET, window=7, jobs=0)
    clips = list(load_clips(SMALL_DATASET).values())[:3]
    positions = np.concatenate([clip.positions[0] for clip in clips])
    pixels = np.concatenate([clip.pixels[0] for clip in clips])
    depth, joints = np.concatenate([clip.depth for clip in clips]), clips[0].joints
    empty_frames = [0, 1, 9, *range(14, 23)]
    positions[empty_frames], depth[empty_frames], positions[26, 3] = np.nan, 0, np.nan
    stream = model.stream()
    for _ in range(2):
        for index, frame in enumerate(zip(positions, pixels, depth, strict=True)):
            prediction = stream.push(None) if index in empty_frames else stream.push(*frame)
            window = slice(max(index - 6, 0), index + 1)
            clip = Clip(positions[window], joints, pixels=pixels[window], depth=depth[window])
            assert_predictions_close(prediction, model.predict(clip))
        stream.reset()


def test_stream_has_bounded_memory_and_ignores_invalid_frames(toy_model, toy_clip):
    stream = bench_core.load_model(toy_model).stream()
    positions, pixels, depth = frame = (
        toy_clip.positions[0, 0],
        toy_clip.pixels[0, 0],
        toy_clip.depth[0],
    )
    expected = [stream.push(*frame) for _ in range(20)][-1]
    invalid_frames = [
        (positions[:2], pixels, depth),
        ("text", pixels, depth),
        (positions,),
        (positions, None, depth),
        (positions, pixels[:2], depth),
        (positions, pixels, np.ones((9, 9))),
    ]
    for invalid_frame in invalid_frames:
        with pytest.raises(InputError):
            stream.push(*invalid_frame)
    assert stream.push(*frame) == expected
    tracemalloc.start()
    for _ in range(200):
        stream.push(*frame)
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained_bytes < 50_000


def parse_scores(result):
    return [json.loads(line)["scores"] for line in result.out.splitlines()]


def test_standard_input_equals_replayed_clip(toy_model, toy_clip, cli):
    arrays = {
        "positions": toy_clip.positions[0],
        "pixels": toy_clip.pixels[0],
        "depth": toy_clip.depth,
    }
    lines = [
        json.dumps({key: array[index].tolist() for key, array in arrays.items()})
        for index in range(toy_clip.frames)
    ]
    piped = cli("predict", toy_model, "--stream", stdin="\r\n".join([*lines, "{}", "", "{oops"]))
    replayed_scores = parse_scores(cli("predict", toy_model, "--stream", "--clip", "s2_c1_t0"))
    assert len(replayed_scores) == toy_clip.frames
    assert parse_scores(piped)[:-1] == replayed_scores
    assert piped.status == 2
    assert "standard input, line 13" in piped.err


def convert_to_image(positions):
    """(column, row, confidence), with garbage at confidence 0 in some joints."""
    values = np.ones_like(positions)
    values[..., :2] = (320, 240) + positions[..., :2] * (200, -200)
    values[::3, 7] = 5, 5, 0
    return values


def add_swapping_partner(positions):
    people = np.stack([positions, 0.8 * positions[::-1] + (1.5, 0, 0.5)])
    people[:, 1::2] = people[::-1, 1::2]
    return people


FILE_FORMATS = {
    "pixels and confidence": ({"dimensions": 2, "axes": "y-down"}, convert_to_image),
    "mm, y down": ({"unit": "mm", "axes": "y-down"}, lambda p: p * (-1000, -1000, 1000)),
    "cm, z up": ({"unit": "cm", "axes": "z-up"}, lambda p: p[..., [0, 2, 1]] * (-100, 100, 100)),
    "detected unit and axes": ({}, lambda p: p * (-1000, -1000, 1000)),
    "people in any order": ({}, add_swapping_partner),
}


def train_on_files(options, convert):
    """Return a model trained on converted clips, and the array of the first clip's file."""
    rows = ["label,subject,skeleton"]
    for index, record in enumerate(SMALL_DATASET.list(None).records):
        np.save(f"{index}.npy", convert(SMALL_DATASET.load(record).positions[0]))
        rows.append(f"{record.label},{record.subject},{index}.npy")
    Path("clips.csv").write_text("\n".join(rows))
    settings = {f"dataset.{k}": v for k, v in (options | {"joints": "kinect-v1"}).items()}
    arguments = {"dataset": "manifest", "data": "clips.csv", "settings": settings, "jobs": 0}
    return bench_core.train("l2-skeleton", "model.abm", window=99, **arguments), np.load("0.npy")


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_frames_as_in_training_files_equal_prediction_on_file(cli, file_format):
    model, array = train_on_files(*FILE_FORMATS[file_format])
    rows = json.loads(cli("predict", "model.abm", "--data", "clips.csv", "--format", "json").out)
    expected = pytest.approx(rows[0]["scores"], abs=1e-4)
    frames, stream = np.moveaxis(array, -3, 0), model.stream()
    assert [stream.push(frame) for frame in frames][-1].scores == expected
    lines = [json.dumps({"positions": frame.tolist()}) for frame in frames[:-1]]
    stdin = "\n".join([*lines, json.dumps(frames[-1].tolist())])
    assert parse_scores(cli("predict", "model.abm", "--stream", stdin=stdin))[-1] == expected


def test_dataset_settings_change_frame_format(workspace):
    model, _ = train_on_files(*FILE_FORMATS["mm, y down"])
    clip = next(iter(load_clips(SMALL_DATASET).values()))
    settings = {"dataset.unit": "m", "dataset.axes": "y-up"}
    stream = bench_core.load_model("model.abm", settings=settings).stream()
    prediction = [stream.push(frame) for frame in clip.positions[0]][-1]
    assert_predictions_close(prediction, model.predict(clip))
