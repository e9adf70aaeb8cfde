"""Writes clips in each tracker's own form. Each writer states the format's layout independently."""

import gzip
import json
import pickle
from dataclasses import dataclass

import numpy as np
import openpyxl

from bench_core import Clip
from tests.plugins.datasets.formats import NTU, create_parent, format_ntu_skeleton


def expand_sides(text):
    """Expand "L:hip R:hip nose" to left_hip, right_hip and nose."""
    return text.replace("L:", "left_").replace("R:", "right_").split()


COCO = expand_sides(
    "nose L:eye R:eye L:ear R:ear L:shoulder R:shoulder L:elbow R:elbow L:wrist R:wrist "
    "L:hip R:hip L:knee R:knee L:ankle R:ankle"
)
BODY_25 = expand_sides(
    "nose neck R:shoulder R:elbow R:wrist L:shoulder L:elbow L:wrist hip_center R:hip R:knee "
    "R:ankle L:hip L:knee L:ankle R:eye L:eye R:ear L:ear L:foot L:small_toe L:heel R:foot "
    "R:small_toe R:heel"
)
MEDIAPIPE = expand_sides(
    "nose L:eye_inner L:eye L:eye_outer R:eye_inner R:eye R:eye_outer L:ear R:ear L:mouth R:mouth "
    "L:shoulder R:shoulder L:elbow R:elbow L:wrist R:wrist L:pinky R:pinky L:index R:index L:thumb "
    "R:thumb L:hip R:hip L:knee R:knee L:ankle R:ankle L:heel R:heel L:foot R:foot"
)
AZURE = expand_sides(
    "hip_center spine spine_chest neck L:clavicle L:shoulder L:elbow L:wrist L:hand L:hand_tip "
    "L:thumb R:clavicle R:shoulder R:elbow R:wrist R:hand R:hand_tip R:thumb L:hip L:knee L:ankle "
    "L:foot R:hip R:knee R:ankle R:foot head nose L:eye L:ear R:eye R:ear"
)
IMAGE = (1280, 720)
# The Kinect joint that stands in for each joint that a Kinect lacks, and the offset from it.
_STAND_INS = {
    "nose": ("head", 0, -0.03, -0.09),
    "eye": ("head", 0.03, 0.01, -0.08),
    "eye_inner": ("head", 0.02, 0.01, -0.08),
    "eye_outer": ("head", 0.04, 0.01, -0.07),
    "ear": ("head", 0.08, 0, 0),
    "mouth": ("head", 0.02, -0.06, -0.08),
    "spine_chest": ("spine", 0, 0.1, 0),
    "clavicle": ("shoulder_center", 0.04, 0, 0),
    "heel": ("{}_ankle", 0, -0.05, 0.04),
    "small_toe": ("{}_foot", 0.04, 0, 0),
    **dict.fromkeys(("hand_tip", "index", "pinky", "thumb"), ("{}_hand", 0, 0, 0)),
}


@dataclass
class Sample:
    name: str
    label: str
    subject: str
    clip: Clip

    def get_points(self, joints):
        """(frames, joints, 3) in a Kinect's frame."""
        columns = []
        for joint in joints:
            side = joint.partition("_")[0]
            source, x, y, z = _STAND_INS.get(
                joint.removeprefix("left_").removeprefix("right_"), (joint, 0, 0, 0)
            )
            offset = -x if side == "left" else x, y, z
            columns.append(self.clip.pose([source.format(side)])[:, 0] + offset)
        return np.stack(columns, axis=1).round(5)

    def get_pixels(self, joints):
        """(frames, joints, 3) columns, rows and confidences in an image that is not mirrored."""
        x, y, z = np.moveaxis(self.get_points(joints), 2, 0)
        return np.dstack([640 - 600 * x / z, 360 - 600 * y / z, np.full(z.shape, 0.9)]).round(3)

    def get_landmarks(self):
        """MediaPipe's image landmarks: (frames, 33, 4)."""
        pixels, z = self.get_pixels(MEDIAPIPE), self.get_points(MEDIAPIPE)[..., 2]
        hip_z = z[:, 23:25].mean(axis=1, keepdims=True)
        return np.dstack(
            [pixels[..., :2] / IMAGE, 600 * (z - hip_z) / hip_z / IMAGE[0], pixels[..., 2]]
        )


def format_csv(header, rows):
    return "\n".join(",".join(map(str, row)) for row in [header, *rows] if len(row)) + "\n"


def flatten_frames(values):
    return values.reshape(len(values), -1).tolist()


def write_json(path, document):
    create_parent(path).write_text(json.dumps(document))


def write_npy(stem, sample):
    np.save(f"{stem}.npy", sample.get_points(NTU))


def write_st_gcn_clip(stem, sample):
    np.save(f"{stem}.npy", pad_for_st_gcn(sample, sample.clip.frames + 3))


def pad_for_st_gcn(sample, frame_count):
    array = np.zeros((3, frame_count, 25, 2), np.float32)
    array[:, : sample.clip.frames, :, 0] = sample.get_points(NTU).transpose(2, 0, 1)
    return array


def write_gzip_csv(stem, sample):
    header = [f"{joint}_{axis}" for joint in NTU for axis in "xyz"]
    text = format_csv(header, flatten_frames(sample.get_points(NTU)))
    stem.with_suffix(".csv.gz").write_bytes(gzip.compress(text.encode("utf-16")))


def write_workbook(stem, sample):
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append([None, "Id", *COCO])
    for frame, pose in enumerate(sample.get_pixels(COCO)):
        sheet.append([frame, 1, *(str(point[:2].tolist()) for point in pose)])
    workbook.save(f"{stem}.xlsx")


def write_kinect_log(stem, sample):
    rows = flatten_frames(
        np.dstack([points := sample.get_points(NTU), np.full(points.shape[:2], 2)])
    )
    text = format_csv([], [[5 * 10**10 + 333333 * t, *row, ""] for t, row in enumerate(rows)])
    stem.with_suffix(".txt").write_text(text)


def write_ntu(stem, sample):
    frames = [[(7, pose, pose[:, :2])] for pose in sample.get_points(NTU)]
    stem.with_suffix(".skeleton").write_text(format_ntu_skeleton(frames))


def write_bvh(stem, sample):
    """Every joint is a child of the root, and its position channels hold its motion."""
    points = 100 * sample.get_points(NTU)
    channels = "OFFSET 0 0 0\nCHANNELS 3 Xposition Yposition Zposition\n"
    joints = "".join(f"JOINT {name}\n{{\n{channels}}}\n" for name in NTU[1:])
    points[:, 1:] -= points[:, :1]
    motion = format_csv([], flatten_frames(points)).replace(",", " ")
    stem.with_suffix(".bvh").write_text(
        f"HIERARCHY\nROOT Hips\n{{\n{channels}{joints}}}\n"
        f"MOTION\nFrames: {len(points)}\nFrame Time: 0.033\n{motion}"
    )


def write_azure_kinect(stem, sample):
    poses = (sample.get_points(AZURE) * (-1000, -1000, 1000)).tolist()
    frames = [
        {"frame_id": t, "num_bodies": 1, "bodies": [{"body_id": 1, "joint_positions": pose}]}
        for t, pose in enumerate(poses)
    ]
    write_json(stem.with_suffix(".json"), {"k4abt_sdk_version": "1.1", "frames": frames})


def make_openpose_frames(sample):
    unused = {"face_keypoints_2d": [], "hand_left_keypoints_2d": [], "pose_keypoints_3d": []}
    return [
        {"version": 1.3, "people": [{"person_id": [-1], "pose_keypoints_2d": row, **unused}]}
        for row in flatten_frames(sample.get_pixels(BODY_25))
    ]


def write_openpose(stem, sample):
    for t, frame in enumerate(make_openpose_frames(sample)):
        write_json(stem / f"{stem.name}_{t:012}_keypoints.json", frame)


def write_openpose_flat(stem, sample):
    for t, frame in enumerate(make_openpose_frames(sample)):
        write_json(stem.with_name(f"{stem.name}_{t:012}_keypoints.json"), frame)


def write_alphapose(stem, sample):
    detections = [
        {"image_id": f"{t}.jpg", "category_id": 1, "keypoints": row, "score": 2.9, "idx": [0.0]}
        for t, row in enumerate(flatten_frames(sample.get_pixels(COCO)))
    ]
    write_json(stem / "alphapose-results.json", sorted(detections, key=lambda d: d["image_id"]))


def write_mmpose(stem, sample):
    frames = [
        {
            "frame_id": t,
            "instances": [
                {
                    "keypoints": pose[:, :2].tolist(),
                    "keypoint_scores": pose[:, 2].tolist(),
                    "bbox": [[0, 0, 9, 9]],
                }
            ],
        }
        for t, pose in enumerate(sample.get_pixels(COCO), 1)
    ]
    meta_info = {"dataset_name": "coco", "keypoint_id2name": dict(enumerate(COCO))}
    write_json(stem.with_suffix(".json"), {"meta_info": meta_info, "instance_info": frames})


def write_deeplabcut(stem, sample):
    header = [
        ["scorer", *["DLC_resnet50"] * 51],
        ["individuals", *["adult 1"] * 51],
        ["bodyparts", *np.repeat(COCO, 3)],
        ["coords", *["x", "y", "likelihood"] * 17],
    ]
    rows = [[t, *row] for t, row in enumerate(flatten_frames(sample.get_pixels(COCO)))]
    stem.with_suffix(".csv").write_text(format_csv([], header + rows))
    stem.with_suffix(".h5").touch()


def write_mediapipe_json(stem, sample):
    keys = "x", "y", "z", "visibility"
    lines = [
        json.dumps({"frame": t, "landmarks": [dict(zip(keys, p, strict=True)) for p in pose]})
        for t, pose in enumerate(sample.get_landmarks().tolist())
    ]
    stem.with_suffix(".jsonl").write_text("\n".join(lines))


def write_mediapipe_long(stem, sample):
    landmarks = sample.get_landmarks()
    rows = [(t, j, *landmarks[t, j]) for t, j in np.ndindex(landmarks.shape[:2])]
    stem.with_suffix(".csv").write_text(
        format_csv(["frame", "landmark_id", "x", "y", "z", "visibility"], rows)
    )


def write_holistic_frames(stem, sample):
    """Pose with visibility, then the face and both hands without it; none of those was found."""
    for t, row in enumerate(flatten_frames(sample.get_landmarks())):
        np.save(create_parent(stem / f"{t}.npy"), np.concatenate([row, np.zeros(3 * (468 + 42))]))


def write_one_table(root, samples):
    header = ["Subject", "Video", "Class", *(f"{a}{n}" for n in range(1, 34) for a in "xyzv")]
    rows = [
        [s.subject, s.name, s.label, *row]
        for s in samples
        for row in flatten_frames(s.get_landmarks())
    ]
    (root / "all.csv").write_text(format_csv(header, rows))


def write_st_gcn(root, samples):
    frame_count = max(sample.clip.frames for sample in samples) + 2
    np.save(root / "all_data_joint.npy", [pad_for_st_gcn(s, frame_count) for s in samples])
    np.save(root / "all_data_bone.npy", np.ones((1, 3, 2, 25, 2)))
    labels = [s.name for s in samples], [s.label for s in samples]
    (root / "all_label.pkl").write_bytes(pickle.dumps(labels, 2))


def write_ctr_gcn(root, samples):
    frame_count = max(sample.clip.frames for sample in samples)
    x = np.array([pad_for_st_gcn(s, frame_count).transpose(1, 3, 2, 0) for s in samples])
    classes, codes = np.unique([sample.label for sample in samples], return_inverse=True)
    x, y, half = x.reshape(len(x), frame_count, 150), np.eye(len(classes))[codes], len(x) // 2
    np.savez(root / "all.npz", x_train=x[:half], y_train=y[:half], x_test=x[half:], y_test=y[half:])


def write_pyskl(root, samples):
    annotations = [
        {
            "frame_dir": s.name,
            "label": s.label,
            "keypoint": s.get_pixels(COCO)[None, ..., :2].astype(np.float32),
            "keypoint_score": s.get_pixels(COCO)[None, ..., 2].astype(np.float16),
        }
        for s in samples
    ]
    (root / "all.pkl").write_bytes(pickle.dumps({"split": {}, "annotations": annotations}))


def write_uea(root, samples):
    cases = [
        ":".join(
            [*format_csv([], np.transpose(flatten_frames(s.get_points(NTU)))).split(), s.label]
        )
        for s in samples
    ]
    classes = " ".join(sorted({sample.label for sample in samples}))
    (root / "All.ts").write_text("\n".join([f"@classLabel true {classes}", "@data", *cases]))


def write_class_directories(write_clip):
    def write_dataset(root, samples):
        for sample in samples:
            write_clip(create_parent(root / sample.label / sample.name), sample)

    return write_dataset


def _name_writers(*writers, wrap=lambda writer: writer):
    return {writer.__name__.removeprefix("write_"): wrap(writer) for writer in writers}


#: Each takes (root, samples). The first keep 3D joints, the others only their image.
WORLD_WRITERS = _name_writers(write_st_gcn, write_ctr_gcn, write_uea) | _name_writers(
    *(write_npy, write_st_gcn_clip, write_gzip_csv, write_kinect_log, write_ntu, write_bvh),
    write_azure_kinect,
    wrap=write_class_directories,
)
IMAGE_WRITERS = _name_writers(write_pyskl, write_one_table) | _name_writers(
    *(write_openpose, write_openpose_flat, write_alphapose, write_mmpose, write_deeplabcut),
    *(write_workbook, write_mediapipe_json, write_mediapipe_long, write_holistic_frames),
    wrap=write_class_directories,
)
WRITERS = WORLD_WRITERS | IMAGE_WRITERS
#: The joints that every form has.
SHARED_JOINTS = COCO[5:]
