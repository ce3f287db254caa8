"""Rules that find faults in a model, and the fixes that they offer."""

from .comparing import CompareResult, compare
from .engine.check import check
from .engine.finding import Finding, Related

__all__ = ["CompareResult", "Finding", "Related", "check", "compare"]
