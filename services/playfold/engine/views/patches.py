"""Storing a large unkeyed view as its difference from the last `State` that was written whole.

A patch is the view compressed by Zstandard, with that state as the dictionary. Each patch replaces
the one before, so compaction keeps exactly the two records that a reader needs.
"""

import zstandard

from playfold.engine.views.records import State, StatePatch

_SMALLEST_PATCHED = 8 << 10
# A window that spans both views, and a table large enough to find any part of the older one.
_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(1, window_log=20, hash_log=17)


def state_or_patch(new: State, base: State | None, last: StatePatch | None) -> State | StatePatch:
    """Chooses the record to write: a patch, until those since `base` total half the view's size."""
    if base is None or len(new.json) < _SMALLEST_PATCHED:
        return new
    compressor = zstandard.ZstdCompressor(
        dict_data=_dictionary(base), compression_params=_PARAMETERS
    )
    patch = compressor.compress(new.json)
    written = len(patch) + (last.written if last and last.base == base.position else 0)
    if written > len(new.json) // 2:
        return new
    return StatePatch(new.position, base.position, written, patch)


def view_at(position: int, state: State | None, patch: StatePatch | None) -> bytes | None:
    """The view at a head's `state_position`, or None if these records are of another position."""
    if state and state.position == position:
        return state.json
    if state and patch and (patch.position, patch.base) == (position, state.position):
        return zstandard.ZstdDecompressor(dict_data=_dictionary(state)).decompress(patch.patch)
    return None


def _dictionary(state: State) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(state.json, zstandard.DICT_TYPE_RAWCONTENT)
