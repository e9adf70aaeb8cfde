import json
from pathlib import Path

import pytest
import yaml

from bench_core.config import load_registry
from bench_core.devtools.schema import build_registry_schema

jsonschema = pytest.importorskip("jsonschema")
ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def validator():
    return jsonschema.Draft202012Validator(
        build_registry_schema(load_registry(ROOT / "registry.yaml"))
    )


def test_command_prints_valid_schema_with_user_methods(cli, write_file):
    write_file("registry.yaml", "methods: {mine: {extends: l2, description: My own.}}")
    schema = json.loads(cli("plugin", "schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    suggested = schema["$defs"]["MethodSpec"]["properties"]["extends"]["anyOf"]
    assert {"const": "mine", "description": "My own."} in suggested


@pytest.mark.parametrize("file", ["registry.yaml", "plugins/example/*/registry.yaml"])
def test_shipped_registries_are_valid(validator, file):
    validator.validate(yaml.safe_load(next(ROOT.glob(file)).read_text("utf-8")))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("methods:", True),
        ("methods: {a: {features: lop, learners: [sklearn.svm.SVC: {C: 1}]}}", True),
        ("methods: {a: {features: [not-written-yet, lop: ], grid: {l2.strength: [1]}}}", True),
        ("datasets: {a: {use: synthetic, subjects: 4, description: Few.}}", True),
        ("methods: {a: {ensemble: [l2, b: {extends: mp}], weights: validated}}", True),
        ("methods: {a: {search: {trials: 5, space: {l2.strength: {low: 1, high: 9}}}}}", True),
        ("benchmarks: {a: {robustness: [not-written-yet], learning_curve: true}}", True),
        ("methods: {a: {ensemble: [l2, b: {extend: mp}]}}", False),
        ("methods: {a: {ensemble: [l2, mp], weights: best}}", False),
        ("methods: {a: {search: {space: {l2.strength: [strong]}}}}", False),
        ("methods: {a: {search: {space: {l2.strength: {low: 1}}}}}", False),
        ("benchmarks: {a: {robustness: 3}}", False),
        ("method: {}", False),
        ("methods: {a: {feature: [lop]}}", False),
        ("methods: {a: {features: [lop: {no_such_option: 1}]}}", False),
        ("methods: {a: {learners: [l2: {strength: -1}]}}", False),
        ("methods: {a: {grid: {l2.strength: [1, strong]}}}", False),
        ("benchmarks: {a: {set: {l2.strength: strong}}}", False),
        ("datasets: {a: {use: synthetic, subjcts: 4}}", False),
    ],
)
def test_schema_rejects_only_invalid_registries(validator, text, valid):
    assert validator.is_valid(yaml.safe_load(text)) == valid
