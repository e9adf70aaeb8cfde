import pytest

from bench_core import InputError
from bench_core.config import load_registry
from bench_core.config.jobs import Request, make_jobs
from bench_core.config.resolve import resolve_method
from bench_core.config.yaml_loader import parse_value

REGISTRY = "methods:\n  mine:\n    features: [skeleton-ftp]\n    learners:\n      - l2\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)
HUGE_GRID = (
    f"    grid: {{l2.strength: {list(range(1, 41))}, l2.tol: {[1 / n for n in range(2, 42)]}}}"
)


def load_method(tmp_path, text):
    file = tmp_path / "mine.yaml"
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return resolve_method(load_registry(file), "mine")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (
            REGISTRY.replace("features", "featurs"),
            r"line 3: methods.mine.featurs: .* mean 'features'",
        ),
        (REGISTRY.replace("l2", "l3"), r"line 5: .*unknown learner 'l3'"),
        (REGISTRY.replace("l2", "l2:\n          strenght: 1"), r"line 6: .* mean 'strength'"),
        (REGISTRY.replace("l2", "l2: {strength: -1}"), r"line 5: .*'strength' cannot be -1"),
        (REGISTRY.replace("l2", "sklearn.svm.SVC: {C: -1}"), r"line 5: .*'C' parameter"),
        (REGISTRY.replace("l2", "os.system"), r"line 5: .*not a scikit-learn estimator"),
        (REGISTRY.replace("l2", "sklearn.decomposition.PCA"), r"line 2: .*not a classifier"),
        (REGISTRY + "    grid: {mp.strength: [1]}", r"line 6: .*unknown plugin 'mp'"),
        (REGISTRY + "    grid: {strength: [1]}", r"line 6: .*such as l2.strength"),
        (REGISTRY + "    grid: {l2.strength: []}", r"line 6: .*at least 1 item"),
        (REGISTRY + "    extends: mine", r"extends itself"),
        (REGISTRY + "  mine: {}", r"line 6: 'mine' is already on line 2"),
        (REGISTRY.replace("mine", "mmmp"), r"line 2: .*already has a method 'mmmp'"),
        (REGISTRY + "\tfolds: 3", r"line 6: is not valid YAML"),
        (REGISTRY + "plugins: [gone.py]", r"line 6: .*there is no file"),
        (REGISTRY + HUGE_GRID, r"1,600 combinations; the limit is 1,000"),
        ("methods: !!python/object/apply:os.getcwd []", r"line 1: is not valid YAML"),
        ("- a list", r"expected keys with values"),
        (BOMB, r"expands to more than 100,000 values"),
        ("a: &a [*a]", r"nests deeper than"),
        ("[" * 5000, r"nests deeper than"),
        ("#" * 1_000_001, r"over the limit of 1,000,000 bytes"),
        (b"methods: \xff\xfe\xfa", r"not UTF-8"),
    ],
    ids=lambda value: value[-30:],
)
def test_error_names_file_and_line(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=r"mine.yaml.*" + expected_message):
        load_method(tmp_path, text)


@pytest.mark.parametrize(
    "saved",
    [
        REGISTRY.replace("\n", "\r\n"),
        "\ufeff" + REGISTRY,
        REGISTRY.encode("utf-16"),
        f"---\n{REGISTRY}benchmarks:\n",
        f"{REGISTRY}    description:\n",
    ],
    ids=["crlf", "bom", "utf-16", "empty section", "empty key"],
)
def test_file_encodings_give_same_method(tmp_path, saved):
    assert load_method(tmp_path, saved).get_config() == load_method(tmp_path, REGISTRY).get_config()


def test_scalars_follow_yaml_1_2():
    assert parse_value("[1e-4, 010, no, 12:30, true, -3]") == [1e-4, "010", "no", "12:30", True, -3]


def test_extends_keeps_options_and_drops_unused_grid(tmp_path):
    base = "{features: [{lop: {cell: 20}}, skeleton-ftp], learners: l2, grid: {l2.strength: [1]}}"
    mine = "{extends: base, features: [lop], learners: [l1]}"
    method = load_method(tmp_path, f"methods: {{base: {base}, mine: {mine}}}")
    assert [step.options["cell"] for step in method.features] == [20]
    assert method.grid == {}


def test_built_in_benchmarks_expand(monkeypatch, tmp_path):
    (tmp_path / "utkinect").mkdir()
    monkeypatch.setenv("ACTIONBENCH_DATA", str(tmp_path))
    monkeypatch.setattr("bench_core.plugins.plugin_config.require_extra", lambda *_: None)
    registry = load_registry()
    assert not registry.plugins.load_errors
    for name in registry.get_names("benchmark"):
        assert all(job.methods for job in make_jobs(registry, Request(name)))
    for name in registry.get_names("method"):
        assert resolve_method(registry, name).steps
