"""The papers' learners on plain streams of vectors, in NumPy."""
