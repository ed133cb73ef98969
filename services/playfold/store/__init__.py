"""Keyed views on local disk: a cache of the views topic, which may be deleted at any moment."""

from playfold.store.disk import DiskLost, Store
from playfold.store.mirror import Mirror

__all__ = ["DiskLost", "Mirror", "Store"]
