"""The workspace and its cache."""
