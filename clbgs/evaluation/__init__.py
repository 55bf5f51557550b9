"""Data sets, metrics, synthetic scenes and the benchmark."""
