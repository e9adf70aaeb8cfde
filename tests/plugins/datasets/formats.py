"""Writes generated clips in each dataset's format. Joint orders are independent of the loaders'."""

import json
import struct
from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
from PIL import Image
from scipy.io import savemat

from bench_core import Record
from bench_plugins.datasets.synthetic.dataset import Synthetic

SDK = """hip_center spine shoulder_center head left_shoulder left_elbow left_wrist left_hand
right_shoulder right_elbow right_wrist right_hand left_hip left_knee left_ankle left_foot
right_hip right_knee right_ankle right_foot""".split()  # noqa: SIM905
ACTION3D = [
    SDK[i - 1] for i in (5, 9, 3, 2, 13, 17, 1, 6, 10, 7, 11, 8, 12, 14, 18, 15, 19, 16, 20, 4)
]
UTD = SDK[3::-1] + SDK[4:]
FLORENCE = ["head", "neck", "spine", *(SDK[i] for i in (4, 5, 6, 8, 9, 10, 12, 13, 14, 16, 17, 18))]
NTU = [
    *SDK[:2],
    "neck",
    *SDK[3:],
    *("shoulder_center", "left_hand_tip", "left_thumb", "right_hand_tip", "right_thumb"),
]
SBU = [*FLORENCE[:3], *(SDK[i] for i in (4, 5, 7, 8, 9, 11, 12, 13, 15, 16, 17, 19))]
SBU_PAIRS = ["s01s02", "s02s03", "s03s04", "s04s02", "s05s03", "s06s02", "s07s01"]
PENN = ["head", *(SDK[i] for i in (8, 4, 9, 5, 10, 6, 16, 12, 17, 13, 18, 14))]
BACKGROUND_MM = 4000
SINGLE_KEY = [(1, 1, 1)]


@cache
def generate_clip(action=1, subject=1, take=1):
    """Return a short clip with every joint that any format needs."""
    record = Record("", "", "", detail=(action - 1, subject, take))
    return Synthetic(joints=25, frames=8).load(record)


def add_background(clip):
    return np.where(clip.depth > 0, clip.depth, BACKGROUND_MM).astype(np.uint16)


def list_keys(actions=3, subjects=(1, 2, 3, 5, 6, 7)):
    return list(product(range(1, actions + 1), subjects, [1]))


def create_parent(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def format_rows(rows):
    return "".join(" ".join(f"{value:.7g}" for value in row) + "\n" for row in rows)


def encode_msr_video(video, player_ids=False):
    frames, rows, columns = video.shape
    body = video.astype("<i4").view(np.uint8)
    if player_ids:
        body = np.concatenate([body, (video < BACKGROUND_MM).astype(np.uint8)], axis=2)
    return struct.pack("<3i", frames, columns, rows) + body.tobytes()


def save_mat(path, name, frames):
    savemat(create_parent(path), {name: frames.transpose(1, 2, 0)}, do_compression=True)


def save_images(directory, video, name="{}.png"):
    for number, frame in enumerate(video, 1):
        Image.fromarray(frame).save(
            create_parent(directory / name.format(number)), compress_level=1
        )


def write_action3d(root, keys, screen=False, depth="bin"):
    for key in keys:
        clip, name = generate_clip(*key), "a{:02}_s{:02}_e{:02}".format(*key)
        rows = clip.pose(ACTION3D)
        if screen:
            rows = np.dstack([clip.pose_pixels(ACTION3D), 250 * rows[..., 2]])
        file = root / f"{name}_skeleton{'' if screen else '3D'}.txt"
        create_parent(file).write_text(format_rows([*row, 0] for row in rows.reshape(-1, 3)))
        if depth == "bin":
            (root / f"{name}_sdepth.bin").write_bytes(encode_msr_video(clip.depth // 5))
        elif depth == "mat":
            save_mat(root / f"{name}_sdepth.mat", "depth", clip.depth // 5)


def format_daily_skeleton(frames):
    """Format each frame's list of (points, pixels), one for each body."""
    text = f"{len(frames)} 20\n"
    for bodies in frames:
        text += f"{40 * len(bodies)}\n"
        for points, pixels in bodies:
            for (x, y, z), (column, row) in zip(points, pixels, strict=True):
                text += format_rows([(x, y, z, 1), (column / 320, row / 240, 8000 * z, 0)])
    return text


def write_daily(root, keys, depth="bin"):
    for key in keys:
        clip, name = generate_clip(*key), "a{:02}_s{:02}_e{:02}".format(*key)
        frames = [[body] for body in zip(clip.pose(SDK), clip.pose_pixels(SDK), strict=True)]
        create_parent(root / f"{name}_skeleton.txt").write_text(format_daily_skeleton(frames))
        if depth == "bin":
            (root / f"{name}_depth.bin").write_bytes(
                encode_msr_video(add_background(clip), player_ids=True)
            )
        elif depth == "mat":
            save_mat(root / f"{name}_sdepth.mat", "depth", add_background(clip))


def format_opencv_image(name, frame):
    rows = "\n".join(" ".join(map(str, row)) for row in frame.tolist())
    size = f"<width>{frame.shape[1]}</width><height>{frame.shape[0]}</height>"
    return (
        f'<?xml version="1.0"?>\n<opencv_storage>\n<{name} type_id="opencv-image">\n'
        f"{size}<dt>w</dt>\n<data>\n{rows}</data></{name}>\n</opencv_storage>\n"
    )


def write_utkinect(root, keys, depth=True):
    """Frame numbers step by 2, and those of the first action go from two digits to three."""
    labels, joints = defaultdict(str), defaultdict(str)
    for action, subject, take in keys:
        clip, name = generate_clip(action, subject, take), f"s{subject:02}_e{take:02}"
        numbers = 96 * action + 2 * np.arange(clip.frames)
        action_name = ["walk", "sitDown", "standUp"][action - 1]
        labels[name] += f"{action_name}: {numbers[0]} {numbers[-1]}\n"
        joints[name] += format_rows(np.column_stack([numbers, clip.pose(SDK).reshape(-1, 60)]))
        for number, frame in zip(numbers, add_background(clip), strict=True) if depth else ():
            file = create_parent(root / "depth" / name / f"depthImg{number}.xml")
            file.write_text(
                format_opencv_image(file.stem, frame << 3 | 7 * (frame < BACKGROUND_MM))
            )
    for name, text in joints.items():
        create_parent(root / "joints" / f"joints_{name}.txt").write_text(text)
    (root / "actionLabel.txt").write_text("".join(f"{k}\n{text}" for k, text in labels.items()))


def write_utd(root, keys, depth=True):
    for key in keys:
        clip, name = generate_clip(*key), "a{}_s{}_t{}".format(*key)
        save_mat(root / "Skeleton" / f"{name}_skeleton.mat", "d_skel", clip.pose(UTD))
        if depth:
            delayed = clip.depth[np.maximum(np.arange(clip.frames) - 2, 0)]
            save_mat(root / "Depth" / f"{name}_depth.mat", "d_depth", delayed)


def write_sysu(root, keys, depth=True, zoom=1, unit=8):
    for action, subject, take in keys:
        clip = generate_clip(action, subject, take)
        directory = root / "3DvideoNorm" / f"Person{subject}" / f"video{action}"
        save_mat(directory / "sklWorld.mat", "SW", clip.pose(SDK))
        save_mat(directory / "sklImage.mat", "S", 2 * clip.pose_pixels(SDK))
        if depth:
            save_images(
                directory / "depth", (unit * add_background(clip)).repeat(zoom, 1).repeat(zoom, 2)
            )
    create_parent(root / "3DvideoNorm" / "matlabcode" / "demo.m").write_text("% shows a clip\n")


def write_florence(root, keys, depth=False):
    rows = [
        [video, subject, action, *1000 * frame.ravel()]
        for video, (action, subject, take) in enumerate(keys, 1)
        for frame in generate_clip(action, subject, take).pose(FLORENCE)
    ]
    create_parent(root / "Florence_dataset_WorldCoordinates.txt").write_text(format_rows(rows))


def format_ntu_skeleton(frames):
    """Format each frame's list of (id, points, pixels), one for each body."""
    text = f"{len(frames)}\n"
    for bodies in frames:
        text += f"{len(bodies)}\n"
        for body, points, pixels in bodies:
            text += f"{72057594037931100 + body} 0 1 1 1 1 0 0.02 0.05 2\n25\n"
            rows = zip(points, pixels, strict=True)
            text += format_rows([*point, *pixel, 900, 500, 0, 0, 0, 0, 2] for point, pixel in rows)
    return text


def pad_to_kinect_v2(clip):
    return np.pad(clip.depth, [(0, 0), (92, 92), (96, 96)])


def write_ntu(root, keys, depth=True):
    for action, subject, take in keys:
        clip, name = (
            generate_clip(action, subject, take),
            f"S001C001P{subject:03}R{take:03}A{action:03}",
        )
        bodies = zip(clip.pose(NTU), np.add(clip.pose_pixels(NTU), (96, 92)), strict=True)
        text = format_ntu_skeleton([[(1, *body)] for body in bodies])
        create_parent(root / "nturgb+d_skeletons" / f"{name}.skeleton").write_text(text)
        if depth:
            save_images(
                root / "nturgb+d_depth_masked" / name, pad_to_kinect_v2(clip), "MDepth-{:08}.png"
            )


def write_nw_ucla(root, keys, depth=False, cameras=(1,)):
    """In actions 2 and 3, camera 3 is a copy of camera 2, as in the published files."""
    for (action, subject, take), camera in product(keys, cameras):
        name = f"a{action:02}_s{subject:02}_e{take:02}_v{camera:02}"
        offset = (min(camera, 2) if action in (2, 3) else camera) - 1
        points = generate_clip(action, subject, take).pose(SDK) + np.array([offset, 0, 0])
        content = {"file_name": name, "skeletons": points.tolist(), "label": action}
        create_parent(root / "all_sqe" / f"{name}.json").write_text(json.dumps(content))


def write_sbu(root, keys, depth=False):
    """The second person is the first one's initial pose, one metre to the side."""
    for action, subject, take in keys:
        pose = generate_clip(action, subject, take).pose(SBU)
        people = np.stack([pose, np.broadcast_to(pose[0] + (1, 0, 0), pose.shape)], axis=1)
        x, y, z = np.moveaxis(people, 3, 0)
        values = np.stack([(320 - 525 * x / z) / 640, (240 - 525 * y / z) / 480, z * 0.78125], 3)
        rows = [[55 + frame, *frame_values.ravel()] for frame, frame_values in enumerate(values)]
        file = root / SBU_PAIRS[subject - 1] / f"{action:02}" / f"{take:03}" / "skeleton_pos.txt"
        create_parent(file).write_text(format_rows(rows).replace(" ", ","))


def write_msrc12_recording(root, name, points, tag_frames):
    """Frame n is at n × 40,000 µs, so its tag is at n × 1,995,000 ticks."""
    rows = np.dstack([points, points.any(axis=2)]).reshape(len(points), -1)
    times = 40_000 * np.arange(100, 100 + len(points))
    text = "".join(f"{time} {format_rows([row])}" for time, row in zip(times, rows, strict=True))
    create_parent(root / "data" / f"{name}.csv").write_text(text)
    tags = "".join(f"{round(1_995_000 * (100 + frame))};G2  Duck\n" for frame in tag_frames)
    (root / "data" / f"{name}.tagstream").write_text(f"XQPCTick;Tag\n{tags}")


def write_msrc12(root, keys, depth=False):
    for action, subject, take in keys:
        points = generate_clip(action, subject, take).pose(SDK)
        write_msrc12_recording(root, f"P{take}_1_{action}_p{subject:02}", points, [3])


def write_penn_action(root, keys, depth=False, **overrides):
    """Odd subjects train. The image is 480×360, at 144 pixels per metre."""
    for number, (action, subject, take) in enumerate(keys, 1):
        x, y, _ = np.moveaxis(generate_clip(action, subject, take).pose(PENN), 2, 0)
        variables = {
            "action": ["baseball_pitch", "baseball_swing", "bench_press"][action - 1],
            "pose": "front",
            "x": 240 - 144 * x,
            "y": 180 - 144 * y,
            "visibility": np.ones(x.shape, bool),
            "train": 1 if subject % 2 else -1,
            "dimensions": np.array([360, 480, len(x)], np.uint16),
        }
        file = create_parent(root / "labels" / f"{number:04}.mat")
        savemat(file, variables | overrides, do_compression=True)


def format_skeleton_csv(points, names, axes="xyz"):
    header = ["frame", *(f"{name}_{axis}" for name in names for axis in axes)]
    rows = [[frame, *pose.ravel()] for frame, pose in enumerate(points)]
    return ",".join(header) + "\n" + format_rows(rows).replace(" ", ",")


def write_manifest(root, keys, depth=True):
    table = "clip,label,subject,skeleton,depth\n"
    for key in keys:
        clip, name = generate_clip(*key), "{}-{}-{}".format(*key)
        create_parent(root / "skeletons" / f"{name}.csv").write_text(
            format_skeleton_csv(clip.pose(SDK), SDK)
        )
        if depth:
            save_images(root / name, add_background(clip))
        table += f"{name},action {key[0]},{key[1]},skeletons/{name}.csv,{name if depth else ''}\n"
    (root / "manifest.csv").write_text(table)


WRITERS = {
    "msr-action3d": write_action3d,
    "msr-daily-activity3d": write_daily,
    "action-pairs": write_daily,
    "utkinect": write_utkinect,
    "utd-mhad": write_utd,
    "nw-ucla": write_nw_ucla,
    "sbu-interaction": write_sbu,
    "msrc-12": write_msrc12,
    "penn-action": write_penn_action,
    "sysu-3dhoi": write_sysu,
    "florence3d": write_florence,
    "ntu-rgbd-60": write_ntu,
    "ntu-rgbd-120": write_ntu,
    "manifest": write_manifest,
}
