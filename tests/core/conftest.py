import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from bench_core.tracking import Tracker

TOY_REGISTRY = """\
plugins: [toys.py]
methods:
  plain: {features: [mean-pose], learners: [toy-ridge]}
  tuned: {extends: plain, grid: {toy-ridge.alpha: [1e4, 1, 1e-4], mean-pose.joints: [1, 4]}}
  chained: {extends: plain, learners: [toy-ridge, sklearn.svm.SVC], grid: {SVC.C: [0.1, 10]}}
  deep: {extends: plain, features: [mean-pose, mean-depth]}
  sequential: {features: [frames], learners: [sequence-ridge]}
  forest:
    extends: plain
    learners: [{sklearn.ensemble.RandomForestClassifier: {n_estimators: 3}}]
  slow: {extends: plain, set: {toy-ridge.pause: 0.15}}
  raises: {extends: plain, set: {toy-ridge.fault: raise}}
  nan: {extends: plain, set: {toy-ridge.fault: nan}}
  crashes: {extends: plain, set: {toy-ridge.fault: crash}}
  hangs: {extends: plain, set: {toy-ridge.fault: hang}}
  unconverged: {extends: plain, set: {toy-ridge.fault: unconverged}}
  nan-feature: {extends: plain, set: {mean-pose.fault: nan}}
  crashing-feature: {extends: plain, set: {mean-pose.fault: crash}}
benchmarks:
  ablation: {datasets: [toy], methods: [plain, sequential], vary: {toy-ridge.alpha: [1, 100]}}
"""


class Toys:
    """Runs the toy registry, and counts the work that was done."""

    def __init__(self, cli, workspace, event_log):
        self._cli = cli
        self._event_log = event_log
        self.tracker = Tracker(workspace)

    @staticmethod
    def make_arguments(*methods):
        options = [word for method in methods for word in ("--method", method)]
        return ["run", "--dataset", "toy", "--format", "json", *options]

    def try_run(self, *methods, flags=()):
        arguments = self.make_arguments(*methods)
        if "--dataset" in flags:  # in place of the toy dataset
            index = arguments.index("--dataset")
            del arguments[index : index + 2]
        return self._cli(*arguments, "--jobs", 0, *flags)

    def run(self, *methods, flags=()):
        """Return the stored results of a command that must succeed."""
        command_result = self.try_run(*methods, flags=flags)
        assert command_result.status == 0, command_result.err
        return [self.tracker.get(row["run_id"]) for row in json.loads(command_result.out)]

    def pop_work_counts(self):
        """Count what was loaded, described and fitted since the last call."""
        counts = Counter(self._event_log.read_text().split())
        self._event_log.write_text("")
        return counts


@pytest.fixture
def toys(cli, workspace, tmp_path, monkeypatch):
    shutil.copy2(Path(__file__).with_name("toys.py"), tmp_path)
    (tmp_path / "registry.yaml").write_text(TOY_REGISTRY)
    (tmp_path / "events").touch()
    monkeypatch.setenv("TOY_EVENT_LOG", str(tmp_path / "events"))
    return Toys(cli, workspace, tmp_path / "events")
