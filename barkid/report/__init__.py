"""An evaluation as a page, as figures for a paper, and as a table of predictions."""

import lazy_loader

# The names in __init__.pyi load on first use, so that only a chart needs matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
