"""What a model is: its layers, their shapes and their place in the user's file."""

from .core.model import Model
from .formats.loading import load
from .problems import IrlensError

__all__ = ["IrlensError", "Model", "load"]
