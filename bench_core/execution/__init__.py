"""Where tasks run: in this process, in subprocesses or on a Dask cluster."""
