"""Metrics, statistics, leaderboards and ranks. It returns numbers and formats nothing."""
