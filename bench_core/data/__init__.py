"""Lists, validates and fingerprints the clips of a dataset."""
