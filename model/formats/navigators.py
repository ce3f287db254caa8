"""Picks the navigator for a model's format."""

from __future__ import annotations

from ..core.model import Model
from ..navigation import Navigator
from .ir.document import IrDocument
from .ir.navigation.navigator import IrNavigator
from .listing_navigation import ListingNavigator
from .textproto.document import TextProtoDocument
from .textproto.navigation import TextProtoNavigator


def navigator_for(model: Model) -> Navigator:
    document = model.document
    if isinstance(document, IrDocument):
        return IrNavigator(model, document)
    if isinstance(document, TextProtoDocument):
        return TextProtoNavigator(model, document)
    return ListingNavigator(model)
