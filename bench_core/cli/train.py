"""`actionbench train`."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bench_core.cli import options

logger = logging.getLogger(__name__)


def handle_train(
    method: Annotated[str, Option("--method", metavar="NAME", help="The method.")],
    output: Annotated[Path, Option(metavar="FILE", help="Where to save the model.")],
    dataset: options.Dataset = None,
    protocol: Annotated[
        str | None,
        Option(metavar="NAME", help="Train on its training set. [default: on every clip]"),
    ] = None,
    data: options.Data = None,
    subset: options.Subset = None,
    settings: options.Settings = None,
    window: Annotated[
        int | None,
        Option(
            metavar="FRAMES",
            help="A stream's window. [default: the 90th percentile of clip length]",
        ),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing file.")] = False,
    calibrate: Annotated[
        bool, Option(help="Calibrate probabilities on held-out subjects, by cross-validation.")
    ] = True,
    register: Annotated[
        str | None, Option(metavar="NAME", help="Also add it to MLflow's model registry.")
    ] = None,
    registry: options.Registry = None,
    workspace: options.Workspace = None,
    jobs: options.Jobs = None,
) -> None:
    """Train one method and save it as a file for `predict`."""
    from bench_core.workflows.train import TrainingError, train

    try:
        model = train(
            method,
            output,
            dataset=dataset,
            protocol=protocol,
            data=data,
            subset=subset,
            settings=options.parse_settings(settings),
            window=window,
            overwrite=overwrite,
            calibrate=calibrate,
            register=register,
            registry=registry,
            workspace=workspace,
            jobs=jobs,
        )
    except TrainingError as error:
        logger.error("%s failed: %s", method, error)
        raise typer.Exit(1) from None
    card = model.card
    clips = f"{card.training_clips:,} {'synthetic ' if card.synthetic else ''}clips"
    print(f"Saved {output}: {card.method} on {clips}, with a window of {card.window} frames.")
    if model.registered_uri:
        print(f"Registered {model.registered_uri}.")
