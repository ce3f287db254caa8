"""What kind of thing an op does to its first input. Analyses ask this, and list no op names."""

from enum import Flag, auto


class Trait(Flag):
    NONE = 0
    PASSIVE = auto()
    """It supplies values or hands them on, at most in another type."""
    RESHAPES = auto()
    """The same elements in the same order."""
    TRANSPOSES = auto()
    MOVES = RESHAPES | TRANSPOSES
    SELECTS = auto()
    """Some of the elements."""
    REPEATS = auto()
    JOINS = auto()
    AFFINE = auto()
    """With constant operands, a scale and a shift that a converter can fold into weights."""
    WEIGHTED = auto()
    """A sum of products with weights: a convolution or a matrix product."""
    RECTIFIES = auto()
    SATURATES = auto()
    """Large inputs give nearly the same output, so it can hide an error."""
    DECIDES = auto()
    """The least change of an input can change the output outright."""
