"""Checks jobs against their data, so that an invalid plan fails before any work starts."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench_core.api.dataset import Listing
from bench_core.api.protocol import Split
from bench_core.config import Registry
from bench_core.config.jobs import Job
from bench_core.config.method import Method
from bench_core.config.resolve import resolve_method
from bench_core.config.sources import find_protocol
from bench_core.data.loader import (
    DatasetIndex,
    NoDepthError,
    build_dataset_index,
    list_clips,
    validate_listing,
)
from bench_core.descriptors.variants import DescriptorKeys
from bench_core.digest import compute_digest
from bench_core.errors import InapplicableMethodError, InputError, format_list
from bench_core.evaluation.plan import ClipTable, MethodPlan
from bench_core.evaluation.splits import choose_subject_counts, make_splits, to_split_info
from bench_core.execution.pool import Pool
from bench_core.results import SplitInfo
from bench_core.storage.cache import Cache

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedJob:
    """A job whose methods and perturbations all apply to its data."""

    job: Job
    clips: DatasetIndex
    splits: Sequence[SplitInfo]

    @cached_property
    def clip_table(self) -> ClipTable:
        index = self.clips
        bones = [(parent, child) for parent, child in index.bones]
        digests = [compute_digest(s.skeleton, s.pixels, s.planar, bones) for s in index.summaries]
        uses_depth = any("depth" in method.needs for method in self.job.methods)
        return ClipTable(
            labels=np.array(index.labels),
            subjects=[record.subject for record in index.records],
            classes=list(index.listing.classes),
            joints=index.joints,
            bones=bones,
            fingerprint=index.fingerprint,
            descriptor_keys=DescriptorKeys(digests, index.depth_keys if uses_depth else ()),
        )

    def make_plans(self) -> list[MethodPlan]:
        job = self.job
        counts = choose_subject_counts(self.clips, self.splits) if job.learning_curve else ()
        shared_fields = (
            self.clip_table,
            self.splits,
            job.early,
            job.seeds,
            job.perturbations,
            counts,
        )
        return [MethodPlan(method, *shared_fields) for method in job.methods]


def prepare_jobs(
    registry: Registry,
    jobs: Sequence[Job],
    cache: Cache,
    pool: Pool,
    hold_out: bool = True,
    ignore_cache: bool = False,
) -> list[PreparedJob]:
    """Return each job's clips and splits. Checks that decode nothing come first, for all jobs.

    Without `hold_out` there is one split, on which every clip trains. With `ignore_cache`, every
    file is read again.
    """
    listed_jobs = []
    for requested_job in jobs:
        job, listing = _list_job(registry, requested_job, cache, ignore_cache)
        try:
            splits = _make_job_splits(job, listing, hold_out)
        except InapplicableMethodError as error:
            reject_methods(job, job.methods, str(error))
            continue
        job = _check_subject_counts(job, listing, splits)
        if job.methods or not requested_job.methods:
            listed_jobs.append((job, listing, splits))
    prepared_jobs = []
    for job, listing, splits in listed_jobs:
        index = build_dataset_index(job.source, listing, cache, pool, ignore_cache=ignore_cache)
        if len(index.records) != len(listing.records):  # some clips were empty
            splits = _make_job_splits(job, index.listing, hold_out)
        keeps_duplicates = job.protocol.build_plugin().keeps_duplicates
        split_infos = [to_split_info(split, index, keeps_duplicates) for split in splits]
        prepared_jobs.append(PreparedJob(_adapt_to_data(job, index), index, split_infos))
    return prepared_jobs


def reject_methods(job: Job, methods: Sequence[Method], reason: str) -> Job:
    """Return the job without `methods` if it skips inapplicable ones; otherwise raise."""
    names = format_list((method.name for method in methods), 40)
    if not job.skips_inapplicable:
        raise InputError(f"{names} cannot run on {job.source.name}: {reason}" if names else reason)
    logger.warning("skipping %s on %s: %s", names, job.source.name, reason)
    return replace(job, methods=[method for method in job.methods if method not in methods])


def _list_job(
    registry: Registry, job: Job, cache: Cache, ignore_cache: bool
) -> tuple[Job, Listing]:
    listing = validate_listing(job.source, list_clips(job.source, cache, ignore_cache=ignore_cache))
    if listing.default_protocol and job.default_protocol_options is not None:
        name, protocol = find_protocol(
            registry, job.source, listing.default_protocol, job.default_protocol_options
        )
        job = replace(job, protocol_name=name, protocol=protocol)
    depth_methods = [method for method in job.methods if "depth" in method.needs]
    try:
        return job, validate_listing(job.source, listing, [m.name for m in depth_methods])
    except NoDepthError as error:
        if job.skips_inapplicable:
            reason = "this copy does not have depth for every clip"
            return reject_methods(job, depth_methods, reason), listing
        others = format_list(_list_skeleton_methods(registry), 60)
        raise InputError(f"{error} Methods that need no depth: {others}.") from None


def _make_job_splits(job: Job, listing: Listing, hold_out: bool) -> list[Split]:
    if not hold_out:
        return [Split("all", range(len(listing.records)), [])]
    return make_splits(job.source, job.protocol.build_plugin(), listing, job.protocol_name)


def _check_subject_counts(job: Job, listing: Listing, splits: Sequence[Split]) -> Job:
    methods = [method for method in job.methods if method.needs_validation]
    for split in splits if methods else ():
        if len({listing.records[index].subject for index in split.train}) < 2:
            reason = (
                f"validation needs two training subjects, and split {split.name!r} has only one"
            )
            return reject_methods(job, methods, reason)
    return job


def _adapt_to_data(job: Job, index: DatasetIndex) -> Job:
    """Drop what cannot apply to these clips, and tell the methods how many people act."""
    capabilities = set() if index.summaries[0].planar else {"3d"}
    if methods := [m for m in job.methods if "3d" in m.needs and "3d" not in capabilities]:
        job = reject_methods(job, methods, "it has 2D skeletons, and 3D is needed")
    if job.perturbations and all(
        record.depth_files if index.dataset.reads_files else index.dataset.load(record).has_depth
        for record in index.records
    ):
        capabilities.add("depth")
    perturbations = [p for p in job.perturbations if capabilities.issuperset(p.tags.needs)]
    if skipped := [p.name for p in job.perturbations if p not in perturbations]:
        problem = f"{index.source.name} lacks the depth or 3D skeletons for {format_list(skipped)}"
        if not perturbations and not job.skips_inapplicable:
            raise InputError(problem)
        logger.info("Skipping perturbations: %s.", problem)
    person_count = 2 if index.has_interactions else 1
    methods = [method.with_person_count(person_count) for method in job.methods]
    return replace(job, methods=methods, perturbations=perturbations)


def _list_skeleton_methods(registry: Registry) -> list[str]:
    names = []
    for name in registry.get_names("method"):
        with suppress(InputError):  # a method that cannot be resolved is no alternative
            if "depth" not in resolve_method(registry, name).needs:
                names.append(name)
    return names
