"""Where photos are worked on: this process's threads, more processes, or a Dask cluster."""
