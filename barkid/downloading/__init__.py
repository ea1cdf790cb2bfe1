"""The photos of an iNaturalist or GBIF export, as a folder with a manifest."""
