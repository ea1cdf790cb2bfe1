"""The one photo loader."""
