"""Name a tree's species from photos of its bark, leaves and flowers."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so `barkid --help` needs no NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
