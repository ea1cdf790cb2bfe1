"""The model file: a zip of a JSON manifest and arrays. docs/model-file.md describes it."""
