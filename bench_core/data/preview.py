"""A contact sheet of skeletons over their depth, to check visually that they agree."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from bench_core.api.clip import Clip
from bench_core.api.dataset import Dataset, Record
from bench_core.errors import InputError

_ROW_COUNT = 4
#: The time of each column, as a fraction of the clip's length.
_COLUMN_TIMES = (0.1, 0.35, 0.6, 0.85)
_TILE_WIDTH, _TILE_HEIGHT = 320, 240
_SIDE_COLOURS = {"left": "#e69f00", "right": "#56b4e9"}
_TRUNK_COLOUR = "#00c08b"


def save_preview(dataset: Dataset, records: Sequence[Record], path: Path) -> None:
    """Save four frames each of four clips as an image. Left limbs are orange and right ones blue.

    Raises
    ------
    InputError
        If `path` cannot be written or has no known image suffix.
    """
    indices = np.unique(np.linspace(0, len(records) - 1, _ROW_COUNT).astype(int))
    sheet = Image.new("RGB", (_TILE_WIDTH * len(_COLUMN_TIMES), _TILE_HEIGHT * len(indices)))
    for row, record in enumerate(records[index] for index in indices):
        clip = dataset.load(record)
        title = f"{record.id}: {record.label}" + (" (synthetic)" if dataset.synthetic else "")
        for column, time in enumerate(_COLUMN_TIMES):
            frame = int(time * clip.frames)
            tile = _draw_tile(clip, frame, f"frame {frame + 1}" if column else title)
            sheet.paste(tile, (column * _TILE_WIDTH, row * _TILE_HEIGHT))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        sheet.save(path)
    except (OSError, ValueError) as error:
        raise InputError.at(path, None, f"cannot write the picture: {error}") from None


def _draw_tile(clip: Clip, frame: int, caption: str) -> Image.Image:
    tile = Image.new("RGB", (_TILE_WIDTH, _TILE_HEIGHT))
    people = range(len(clip.people))
    if clip.has_depth:
        image = Image.fromarray(_shade_depth(clip.depth[frame]))
        scale = min(_TILE_WIDTH / image.width, _TILE_HEIGHT / image.height)
        size = max(int(image.width * scale), 1), max(int(image.height * scale), 1)
        tile.paste(image.resize(size))
        pixels = scale * np.array([clip.pose_pixels(person=person) for person in people])
    else:
        pixels = _fit_to_tile(np.array([clip.pose(person=person) for person in people]))
    draw = ImageDraw.Draw(tile)
    colours = [_SIDE_COLOURS.get(joint.partition("_")[0], _TRUNK_COLOUR) for joint in clip.joints]
    for person, person_pixels in zip(clip.people, pixels, strict=True):
        points = person_pixels[frame].clip(-10 * _TILE_WIDTH, 10 * _TILE_WIDTH).tolist()
        tracked = clip.tracked[person, frame]
        for parent, child in clip.bones:
            if tracked[parent] and tracked[child]:
                draw.line([*points[parent], *points[child]], colours[child])
        for joint in np.flatnonzero(tracked):
            draw.circle(points[joint], 2, colours[joint])
    draw.text((4, 2), " ".join(caption.split()), "white", stroke_width=1, stroke_fill="black")
    return tile


def _shade_depth(depth: np.ndarray) -> np.ndarray:
    """Map near to light grey, far to dark grey and no reading to black."""
    near, far = np.percentile(depth[depth > 0], (1, 99)) if depth.any() else (0, 0)
    return np.where(depth > 0, np.interp(depth, (near, far + 1), (200, 50)), 0).astype(np.uint8)


def _fit_to_tile(poses: np.ndarray) -> np.ndarray:
    """Project (people, frames, joints, 3) along z to pixels, scaled so that all frames fit."""
    points = poses[..., :2] * (1, -1)
    low, high = points.min(axis=(0, 1, 2)), points.max(axis=(0, 1, 2))
    size = np.array([_TILE_WIDTH, _TILE_HEIGHT])
    return size / 2 + (points - (low + high) / 2) * 0.85 / max(((high - low) / size).max(), 1e-9)
