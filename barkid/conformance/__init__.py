"""The checks behind `barkid.testing` and `barkid plugins check`."""
