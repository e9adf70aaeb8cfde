import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.preprocessing import LabelEncoder

from bench_core import InputError
from bench_core.reporting.artifacts import build_run_artifacts
from bench_core.workflows.import_predictions import build_template, import_predictions
from bench_core.workflows.prediction_file import read_trials
from tests.core.reporting.synthetic_results import SPECIAL_NAMES, make_result

SMALL_DATASET = ["--dataset", "synthetic", "--set", "dataset.classes=3", "--set", "dataset.takes=1"]
#: Subject 1 trains on clip0 and clip1; subject 2 is tested on clip2, a wave, and clip3, a clap.
TWO_CLIPS = make_result(classes=["wave", "clap hands"], subjects=2, takes=1, outcomes=[])
#: The classes are wave, clap, kick and bow, which is not their sorted order.
SIXTY_CLIPS = make_result(outcomes=[])


@pytest.fixture
def read_text(tmp_path):
    def read_result(text, base=TWO_CLIPS, **options):
        (tmp_path / "mine.csv").write_text(text, encoding="utf-8")
        trials = read_trials(tmp_path / "mine.csv", base, **options)
        return base.model_copy(update={"outcomes": trials})

    return read_result


def get_test_rows(base):
    return build_template(base).query("side == 'test'")[["clip", "label"]].reset_index(drop=True)


def test_filled_template_is_ranked_with_a_real_run_and_marked(cli, tmp_path):
    table = pd.read_csv(io.StringIO(cli("import", "--template", *SMALL_DATASET).out))
    table["predicted"] = table.label.where(table.subject != 2, table.label[0])
    table.to_csv(tmp_path / "my net.csv", index=False)
    assert cli("import", "my net.csv", *SMALL_DATASET).status == 0
    assert cli("run", "--method", "l2-skeleton", "--jobs", 0, *SMALL_DATASET).status == 0
    rows = {row["method"]: row for row in json.loads(cli("compare", "--format", "json").out)}
    imported, test_rows = rows["my net (imported)"], table.query("side == 'test'")
    assert imported["accuracy"] == pytest.approx((test_rows.label == test_rows.predicted).mean())
    assert imported["reference"] == rows["l2-skeleton"]["reference"]
    assert (imported["imported"], imported["seconds"]) == (True, None)


def test_imports_are_identified_by_content(workspace, tmp_path):
    def import_text(text):
        (tmp_path / "predictions.csv").write_text(text)
        return import_predictions(tmp_path / "predictions.csv", TWO_CLIPS, workspace)

    first = import_text("clip,wave,clap hands\nclip2,3,1\nclip3,1,2\n")
    reformatted = import_text("Clip;Clap hands;Wave\r\nclip3;2;1\r\nclip2;1;3\r\n")
    other_scores = import_text("clip,wave,clap hands\nclip2,4,1\nclip3,1,2\n")
    assert first.run_id == reformatted.run_id != other_scores.run_id
    assert first.method_fingerprint != other_scores.method_fingerprint


def test_artifacts_of_a_run_import_unchanged(read_text, tmp_path):
    result = make_result(
        classes=SPECIAL_NAMES, protocol="all-halves", subjects=4, seeds=2, early=True
    )
    restored = read_text(build_run_artifacts(result)["predictions.csv"], result)
    assert restored.to_prediction_frame().equals(result.to_prediction_frame())

    result = make_result(classes=["wave", "split", "a&b"], protocol="each", subjects=2, seeds=2)
    for trial in result.outcomes:
        trial.scores = np.random.default_rng(trial.seed).normal(size=(9, 3)).astype(np.float32)
    (path := tmp_path / "scores.parquet").write_bytes(build_run_artifacts(result)["scores.parquet"])
    for restored, trial in zip(read_trials(path, result), result.outcomes, strict=True):
        np.testing.assert_array_equal(restored.scores, trial.scores)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("clip,predicted\nclip3,wave\nclip2,clap hands\n", {}),
        ("\ufeffMy results\n\nPredicted;Clip;Score\nWave;CLIP3;0,9\nclap_hands;clip2;0,5\n", {}),
        (
            "clip,predicted\nclip3,0\nclip2,1.000e+00\n",
            {"first_class": 0, "class_order": "dataset"},
        ),
        ("clip,label,predicted\nclip3,2,1\nclip2,1,2\n", {"first_class": 1}),
        ("clip,label,predicted\nclip3,0,1\nclip2,1,0\n", {"first_class": 0}),
    ],
)
def test_formatting_does_not_change_predictions(read_text, text, options):
    assert read_text(text, **options).outcomes[0].predicted == {100: [1, 0]}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("clip,wave,clap hands\nclip3,0.75,0.25\nclip2,0.2,0.8", "probability"),
        ("Scores\n\nClip;Clap_Hands;Wave\nclip2;0,8;0,2\nclip3;0,25;0,75", "probability"),
        ("clip,prob_wave,prob_clap_hands\nclip2,20,80\nclip3,75,25", "probability"),
        ("clip,wave,clap hands\nclip2,-1.6094,-0.2231\nclip3,-0.2877,-1.3863", "probability"),
        ("clip,predicted,p0,p1\nclip2,clap hands,0.8,0.2\nclip3,wave,0.25,0.75", "probability"),
        (
            "side,clip,predicted,wave,clap hands\ntrain,clip0\n"
            "test,clip2,,.2,.8\ntest,clip3,,.75,.25",
            "probability",
        ),
        ("clip,wave logit,clap hands logit\nclip2,-3,1\nclip3,2,1", "margin"),
        ("clip,wave,clap hands\nclip2,0,1\nclip3,1,0", "vote"),
    ],
)
def test_score_columns_give_predictions_and_their_kind(read_text, text, kind):
    (trial,) = read_text(text).outcomes
    assert (trial.predicted, trial.score_kind) == ({100: [1, 0]}, kind)
    if kind == "probability":
        np.testing.assert_allclose(trial.scores, [[0.2, 0.8], [0.75, 0.25]], atol=1e-4)


def test_scores_that_contradict_the_predictions_are_dropped_with_a_warning(read_text, capsys):
    result = read_text("clip,predicted,wave,clap hands\nclip2,wave,1,5\nclip3,clap hands,5,1")
    assert (result.accuracy, result.outcomes[0].scores) == (1, None)
    assert "line 2: the predicted class does not have the highest score" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clip,wave\nclip2,1", "line 1: expected a column 'predicted'.*none for 'clap hands'"),
        ("clip,0,1,2\nclip2,1,2,3", "line 1: expected a column 'predicted'"),
        ("clip,wave,clap hands\nclip2,1,0\nclip3,,1", "line 3: the score in column 'wave'"),
        ("clip,wave,clap hands\nclip2,1e99,0\nclip3,0,1", "line 2: the score in column 'wave'"),
        ("clip,wave,clap hands\nclip2,high,0\nclip3,0,1", "line 2: 'high' in column 'wave'"),
        ("id,predicted\nclip2,wave", "line 1: no column is named 'clip'"),
    ],
)
def test_invalid_columns_are_refused(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize("first_class", [0, 1])
@pytest.mark.parametrize("order", ["dataset", "sorted"])
def test_class_numbers_and_numbered_scores_are_read_in_either_order(read_text, order, first_class):
    rows = get_test_rows(SIXTY_CLIPS)
    predicted = rows.label.where(rows.index % 4 > 0, "kick")
    numbers = predicted.map(SIXTY_CLIPS.classes.index)
    if order == "sorted":
        numbers = LabelEncoder().fit_transform(predicted)
    table = pd.DataFrame({"clip": rows["clip"], "predicted": numbers + first_class})
    scores = pd.DataFrame(softmax(np.eye(4)[numbers], axis=1), columns=np.arange(4) + first_class)
    from_numbers = read_text(table.to_csv(index=False), SIXTY_CLIPS, first_class=first_class)
    from_scores = read_text(rows.join(scores).to_csv(index=False), SIXTY_CLIPS)
    for result in (from_numbers, from_scores):
        assert list(result.to_prediction_frame().predicted) == list(predicted)
    assert (
        list(from_scores.outcomes[0].scores.argmax(axis=1))
        == from_scores.outcomes[0].predicted[100]
    )


def test_class_numbers_in_a_third_order_are_refused_until_confirmed(read_text):
    rows = get_test_rows(SIXTY_CLIPS)
    rows["predicted"] = rows.pop("label").map(["kick", "wave", "bow", "clap"].index)
    with pytest.raises(InputError, match=r"100\.0% in another order"):
        read_text(rows.to_csv(), SIXTY_CLIPS, first_class=0)
    assert read_text(rows.to_csv(), SIXTY_CLIPS, first_class=0, class_order="dataset").accuracy == 0


def test_too_few_clips_to_infer_the_order_are_refused(read_text):
    with pytest.raises(InputError, match=r"ambiguous.*--class-order"):
        read_text("clip,predicted\nclip2,1\nclip3,0", first_class=0)


def test_random_class_numbers_keep_the_order_of_the_dataset(read_text):
    rows = get_test_rows(SIXTY_CLIPS)
    for seed in range(20):
        rows["predicted"] = np.random.default_rng(seed).integers(4, size=len(rows))
        (trial,) = read_text(rows.to_csv(), SIXTY_CLIPS, first_class=0).outcomes
        assert trial.predicted[100] == list(rows.predicted)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("clip2,wave", "no prediction for 1 of the 2 test clips: clip3"),
        ("clip2,wave\nclip0,wave", "line 3: clip0 is not a test clip"),
        ("clip2,wave\nclip9,wave", "line 3: unknown clip 'clip9'"),
        ("clip2,wave\nclip2,wave", "line 3: clip2 is already on line 2"),
        ("clip2,waev", "line 2: unknown class 'waev'. Did you mean 'wave'"),
        ("clip2,1", "--first-class"),
        ("clip2,", "line 2: the column 'predicted' is empty"),
        ("clip2,wave,clap hands", "line 2: clip2 is 'wave', not 'clap hands'"),
    ],
)
def test_invalid_row_is_refused_with_its_line(read_text, rows, message):
    with pytest.raises(InputError, match=message):
        read_text(f"clip,predicted,label\n{rows}\n")


def test_class_number_out_of_range_is_refused(read_text):
    with pytest.raises(InputError, match="line 2: predicted must be an integer from 1 to 2"):
        read_text("clip,predicted\nclip2,0\n", first_class=1)


def test_split_column_is_required_only_if_several_splits_test_a_clip(read_text):
    def read_without_splits(protocol):
        base = make_result(protocol=protocol, subjects=4, outcomes=[])
        return read_text(get_test_rows(base).rename(columns={"label": "predicted"}).to_csv(), base)

    assert read_without_splits("each").accuracy == 1
    with pytest.raises(InputError, match="add a column 'split'"):
        read_without_splits("all-halves")


def test_clips_that_the_protocol_leaves_out_are_ignored_and_named(read_text, capsys):
    base = TWO_CLIPS.model_copy(update={"excluded": {"noisy": "no skeleton"}}, deep=True)
    base.splits[0].test.pop()
    base.splits[0].dropped = {"clip3": "a copy of a training clip"}
    assert read_text("clip,predicted\nclip2,wave\nclip3,wave\nnoisy,wave\n", base).accuracy == 1
    assert "clip3, noisy" in capsys.readouterr().err
