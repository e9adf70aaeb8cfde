"""Stores results as MLflow runs. No other package imports MLflow, and this one does so lazily."""

from bench_core.tracking.connection import TrackingError
from bench_core.tracking.live_run import LiveRun
from bench_core.tracking.tracker import Tracker

__all__ = ["LiveRun", "Tracker", "TrackingError"]
