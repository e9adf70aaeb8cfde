"""Checks of the plugin contract, run on small synthetic clips."""
