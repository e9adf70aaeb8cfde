"""Converts scikit-learn's compiled tree objects to and from plain arrays.

Compiled prediction follows node and feature indices without bounds checks, so every index is
validated here, before scikit-learn receives it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn._loss.loss import BaseLoss, ExponentialLoss, HalfBinomialLoss, HalfMultinomialLoss
from sklearn.ensemble import BaseEnsemble
from sklearn.ensemble._gb import BaseGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.tree._classes import BaseDecisionTree
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, Tree

from bench_core.errors import InputError

#: scikit-learn 1.10 has categorical splits. The extra `aeon` needs 1.9, which does not.
_HAS_CATEGORICAL_TREES = "split_kind" in NODE_DTYPE.names
_NUMERIC_SPLIT = 0
_MAX_FEATURES = 10**8
#: The attributes that those splits added, as they are in an estimator without categories.
_CATEGORICAL_ATTRIBUTES = (
    "categorical_features",
    "is_categorical_",
    "_categorical_encoder",
    "_categorical_counts",
    "_preprocessor",
)
_LOSSES = {cls.__name__: cls for cls in (ExponentialLoss, HalfBinomialLoss, HalfMultinomialLoss)}


def encode_tree_object(value: Any) -> dict[str, Any] | None:
    """Return a tree or a boosting loss as a dict of plain data, or None for any other value."""
    if isinstance(value, Tree):
        state = value.__getstate__()
        nodes = _split_fields(state["nodes"])
        nodes.pop("left_cat_bitset", None)
        if np.any(nodes.pop("split_kind", 0) > _NUMERIC_SPLIT):
            raise InputError("it contains a tree with categorical splits, which cannot be saved")
        return {
            "type": "tree",
            "feature_count": value.n_features,
            "class_counts": np.asarray(value.n_classes),
            "max_depth": value.max_depth,
            "nodes": nodes,
            "values": state["values"],
        }
    if isinstance(value, TreePredictor):
        return {"type": "histogram tree", "nodes": _split_fields(value.nodes)}
    if isinstance(value, BaseLoss) and type(value).__name__ in _LOSSES:
        return {"type": type(value).__name__, "class_count": value.n_classes}
    return None


def decode_tree_object(fields: Mapping[str, Any]) -> Any:
    """Invert `encode_tree_object`. Raise `InputError` if the nodes do not form a tree."""
    if fields["type"] == "tree":
        return _decode_tree(fields)
    if fields["type"] == "histogram tree":
        nodes = _join_fields(fields["nodes"], PREDICTOR_RECORD_DTYPE)
        _validate_children(nodes["left"], nodes["right"], is_split=nodes["is_leaf"] == 0)
        _assert_valid(not nodes["is_categorical"].any(), "categorical splits are not supported")
        no_categories = np.zeros((0, 8), np.uint32)
        return TreePredictor(nodes, no_categories, no_categories)
    loss_class = _LOSSES[fields["type"]]
    if loss_class is HalfMultinomialLoss:
        return loss_class(n_classes=fields["class_count"])
    return loss_class()


def validate_tree_estimator(estimator: Any) -> None:
    """Raise `InputError` unless the estimator's trees match its input and output widths.

    scikit-learn compares each input's width with `n_features_in_`, which bounds the features.
    An estimator from scikit-learn 1.9 also gets the attributes that 1.10 expects.
    """
    feature_count = vars(estimator).get("n_features_in_", 0)
    if isinstance(estimator, BaseDecisionTree | BaseEnsemble):
        for name in _CATEGORICAL_ATTRIBUTES:
            vars(estimator).setdefault(name, None)
    if isinstance(estimator, BaseDecisionTree) and hasattr(estimator, "tree_"):
        _validate_feature_count(estimator, feature_count)
    elif isinstance(estimator, BaseGradientBoosting) and hasattr(estimator, "estimators_"):
        for tree_estimator in estimator.estimators_.flat:
            _validate_feature_count(tree_estimator, feature_count)
        baseline = estimator._raw_predict_init(np.zeros((1, feature_count), np.float32))
        _assert_valid(
            baseline.shape[1:] == estimator.estimators_.shape[1:],
            "the number of trees in a boosting stage differs from the number of scores",
        )
    elif isinstance(estimator, BaseHistGradientBoosting) and hasattr(estimator, "_predictors"):
        _assert_valid(
            estimator._preprocessor is None and not hasattr(estimator, "_in_fit"),
            "its input would bypass validation",
        )
        for stage in estimator._predictors:
            for nodes in (predictor.nodes for predictor in stage):
                _validate_features(nodes["feature_idx"][nodes["is_leaf"] == 0], feature_count)


def _decode_tree(fields: Mapping[str, Any]) -> Tree:
    is_split = fields["nodes"]["left_child"] != TREE_LEAF
    # The file holds only numeric splits, so that it opens with every release of scikit-learn.
    numeric_fields = {
        "split_kind": np.where(is_split, _NUMERIC_SPLIT, TREE_LEAF),
        "left_cat_bitset": np.zeros((len(is_split), 1), np.uint32),
    }
    nodes = _join_fields(fields["nodes"] | numeric_fields, NODE_DTYPE)
    _validate_children(nodes["left_child"], nodes["right_child"], is_split)
    _validate_features(nodes["feature"][is_split], fields["feature_count"])
    class_counts = np.array(fields["class_counts"], np.intp, ndmin=1)
    values = np.ascontiguousarray(fields["values"], np.float64)
    _assert_valid(class_counts.size and class_counts.min() > 0, "a class count is not positive")
    expected_shape = len(nodes), class_counts.size, int(class_counts.max())
    _assert_valid(
        values.shape == expected_shape,
        f"values must have shape {expected_shape}, got {values.shape}",
    )
    arguments = [fields["feature_count"], class_counts, class_counts.size]
    if _HAS_CATEGORICAL_TREES:  # each feature's number of categories, or -1
        _assert_valid(fields["feature_count"] <= _MAX_FEATURES, "it has too many features")
        arguments.append(np.full(fields["feature_count"], -1, np.intp))
    tree = Tree(*arguments)
    tree.__setstate__(
        {
            "max_depth": fields["max_depth"],
            "node_count": len(nodes),
            "nodes": nodes,
            "values": values,
        }
    )
    return tree


def _split_fields(nodes: np.ndarray) -> dict[str, np.ndarray]:
    """Return each field as an array, because the record layout depends on the platform."""
    return {name: nodes[name] for name in nodes.dtype.names or ()}


def _join_fields(fields: Mapping[str, np.ndarray], dtype: np.dtype) -> np.ndarray:
    shapes = {np.shape(field)[:1] for field in fields.values()}
    _assert_valid(len(shapes) == 1, f"the node arrays differ in shape: {sorted(shapes)}")
    (node_count,) = shapes.pop()
    _assert_valid(node_count > 0, "it has no nodes")
    nodes = np.zeros(node_count, dtype)
    for name in dtype.names or ():
        nodes[name] = fields[name]
    return nodes


def _validate_children(left: np.ndarray, right: np.ndarray, is_split: np.ndarray) -> None:
    """Each child must follow its parent, which also excludes cycles."""
    parents = np.flatnonzero(is_split)
    children = np.stack([left[parents], right[parents]])
    _assert_valid(
        ((parents < children) & (children < len(is_split))).all(),
        f"a child index must be greater than its parent's and less than {len(is_split)}",
    )


def _validate_features(features: np.ndarray, feature_count: int) -> None:
    _assert_valid(
        ((features >= 0) & (features < feature_count)).all(),
        f"a feature index must be from 0 to {feature_count - 1}",
    )


def _validate_feature_count(estimator: Any, feature_count: int) -> None:
    _assert_valid(
        isinstance(estimator.tree_, Tree) and estimator.tree_.n_features == feature_count > 0,
        f"it must be a tree on the estimator's {feature_count} features",
    )


def _assert_valid(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(f"it contains a malformed tree: {problem}")
