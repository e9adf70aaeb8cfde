"""Parsers for the files that pose trackers and skeleton libraries write."""
