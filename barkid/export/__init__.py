"""A whole model outside barkid: as one ONNX file, or as a static site."""
