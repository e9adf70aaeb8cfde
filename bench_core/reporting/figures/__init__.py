"""Figures, each drawn once on a `Canvas` for the page, for MLflow and for papers."""
