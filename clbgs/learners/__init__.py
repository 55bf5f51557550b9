"""The papers' learners on plain streams of vectors, in NumPy."""

from clbgs.learners.kernel_expansion import ILK, SILK
from clbgs.learners.svdd import SVDD

__all__ = ["ILK", "SILK", "SVDD"]
