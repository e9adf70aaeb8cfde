"""Formats comparisons as sentences, tables, figures and pages. It computes no statistics."""
