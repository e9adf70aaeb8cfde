"""The `manifest` dataset: your own recordings, in a table, in class directories or in one file."""
