"""Distinguishes the models that share a method name, and gives each a unique label."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from bench_core.analysis.config_diff import find_differing_keys, get_option_texts
from bench_core.config.method import drop_person_counts
from bench_core.digest import compute_digest
from bench_core.results import FULL_LENGTH, Result

#: The `method_fingerprint` of precomputed results, and of the local runs that reproduce them.
PRECOMPUTED_VERSION = "precomputed"
#: Variants whose differing options take more characters than this get a digest instead.
_MAX_SUFFIX_LENGTH = 48


def get_version(result: Result) -> str:
    """Return a digest of the model behind `result`.

    It covers the method's options and code, and is the same on every dataset. An imported model is
    known only by its predictions. Released runs have no method fingerprint, so only their options
    count.
    """
    if result.method_fingerprint == PRECOMPUTED_VERSION:
        return PRECOMPUTED_VERSION
    if result.imported:
        return compute_digest([trial.predicted[FULL_LENGTH] for trial in result.outcomes])
    return compute_digest(result.method_fingerprint or result.config.get("method"))


def get_method_options(result: Result) -> dict[str, str]:
    """Return the options of the method alone, without those that follow from the dataset."""
    return get_option_texts({"method": drop_person_counts(result.config.get("method", {}))})


def make_labels(results: Sequence[Result], option_sets: Sequence[Mapping[str, str]]) -> list[str]:
    """Return a unique label for each result.

    A label is the method's name. If several results share it, the options that differ are
    appended. If those are equal too, all but the newest get the start of their version's digest.

    Parameters
    ----------
    results : sequence of Result
        Oldest first.
    option_sets : sequence of mapping
        For each result, the options that may distinguish it.
    """
    indices_by_name = defaultdict(list)
    for index, result in enumerate(results):
        indices_by_name[result.method, result.imported].append(index)
    candidates = {}
    for (method, is_imported), indices in indices_by_name.items():
        suffixes = _make_suffixes([results[i] for i in indices], [option_sets[i] for i in indices])
        for index, suffix in zip(indices, suffixes, strict=True):
            candidates[index] = f"{method}{suffix}{' (imported)' if is_imported else ''}"
    labels: dict[str, None] = {}
    for _, label in sorted(candidates.items()):
        while label in labels:
            label += "′"
        labels[label] = None
    return list(labels)


def _make_suffixes(
    results: Sequence[Result], option_sets: Sequence[Mapping[str, str]]
) -> list[str]:
    if len(results) == 1:
        return [""]
    versions = [get_version(result) for result in results]
    is_mixed = len(set(versions)) > 1
    marks = [is_mixed and version == PRECOMPUTED_VERSION for version in versions]
    keys = find_differing_keys([o for o, mark in zip(option_sets, marks, strict=True) if not mark])
    texts = [
        ", ".join(f"{k}={options[k]}" for k in keys if k in options) for options in option_sets
    ]
    if max(map(len, texts)) > _MAX_SUFFIX_LENGTH:
        texts = [""] * len(texts)
    texts = [PRECOMPUTED_VERSION if mark else text for text, mark in zip(texts, marks, strict=True)]
    return [
        (f" ({text})" if text else "") + (f" #{version[:6]}" if text in texts[index + 1 :] else "")
        for index, (text, version) in enumerate(zip(texts, versions, strict=True))
    ]
