"""Skeleton, time-series and depth operations that the method families share."""
