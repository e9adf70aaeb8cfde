"""Splits, plans, trials, model selection and the runner."""
