"""From a camera roll to a tree inventory, and its review."""
