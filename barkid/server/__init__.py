"""The HTTP API and the page of `barkid serve`. It needs the extra `serve`."""
