"""The plugin interface. Plugins import these names from `bench_core`."""
