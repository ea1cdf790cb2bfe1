"""Why a model gave its answer: what it looked at, and what can be measured in the photo."""
