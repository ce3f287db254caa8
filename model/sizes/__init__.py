"""Follows a length, a height or a width through a model, to find the constants that hold it.

The batch has an analysis of its own: it is mostly 1, so no shape tells where its axis has gone,
and it must also show that samples stay apart.
"""

from .blocker import Exactness, SizeBlocker
from .flow import SizeFlow
from .symbols import InputAxis

__all__ = ["Exactness", "InputAxis", "SizeBlocker", "SizeFlow"]
