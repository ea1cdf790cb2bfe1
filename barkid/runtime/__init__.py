"""What a run works with: its options, executors and caches. None of it changes an answer."""
