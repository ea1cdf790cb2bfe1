"""Data sets: folders, manifests and sheets, read into `Photo` records."""
