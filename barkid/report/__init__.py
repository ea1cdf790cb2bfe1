"""An evaluation as a page, as figures for a paper, and as a table of predictions."""
