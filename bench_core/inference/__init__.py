"""Saved models: the file format, batch prediction and streaming."""
