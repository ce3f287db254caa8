"""Rules of the category `structure` on how layers are connected."""
