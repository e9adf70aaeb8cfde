"""Makes the experiments of release 0.1 look like today's in the UI. No result changes."""

from contextlib import suppress

from bench_core.errors import InputError
from bench_core.tracking import experiments, fields, views
from bench_core.tracking.tracker import Tracker
from bench_core.tracking.writer import log_dataset_input


def upgrade_experiments(tracker: Tracker) -> None:
    """Give each such experiment its saved view and today's name, and its runs a dataset input."""
    for experiment in experiments.find_experiments(tracker.catalog):
        dataset = experiment.tags[experiments.DATASET_TAG]
        protocol = experiment.tags[experiments.PROTOCOL_TAG]
        if experiment.name != f"{dataset} / {protocol}":
            continue
        for run in tracker.catalog.list_runs([experiment.experiment_id]):
            if fields.KEY_TAG in run.tags:
                with suppress(InputError):  # an unreadable run must not prevent browsing
                    dataset_input = fields.build_dataset_input(tracker.get(run.run_id))
                    log_dataset_input(tracker.connection, run.run_id, dataset_input)
        name = experiments.format_experiment_name(dataset, protocol)
        with tracker.connection.open_client() as client:
            for key, value in views.build_view_tags().items():
                client.set_experiment_tag(experiment.experiment_id, key, value)
            if client.get_experiment_by_name(name) is None:
                client.rename_experiment(experiment.experiment_id, name)
