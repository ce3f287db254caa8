"""OpenVINO's releases, and what each of them can load."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ...model.problems import IrlensError
from ...model.text import printable

# The first and the last number of each year's releases.
_NUMBERS = {
    2018: (3, 5),
    2019: (1, 3),
    2020: (1, 4),
    2021: (1, 4),
    2022: (1, 3),
    2023: (0, 3),
    2024: (0, 6),
    2025: (0, 4),
    2026: (0, 5),
}
_SPELLING = re.compile(r"(\d{4})(?:\.|[ ._-]?R)(\d)(?:\.\d{1,3})?", re.IGNORECASE)


class Release(NamedTuple):
    year: int
    number: int

    @staticmethod
    def parse(text: str) -> Release:
        """Takes `2021.4`, `2021.4.2`, `2019R3`, `2019 R1.1` and the like."""
        if match := _SPELLING.fullmatch(text.strip()):
            year, number = int(match[1]), int(match[2])
            if year in _NUMBERS and _NUMBERS[year][0] <= number <= _NUMBERS[year][1]:
                return Release(year, number)
        oldest = min(_NUMBERS)
        raise IrlensError(
            f"there is no OpenVINO release called '{printable(text[:40])}'; expected one such as "
            f"2019R3 or 2021.4, from {Release(oldest, _NUMBERS[oldest][0])} to {NEWEST}"
        )

    def loads(self, op: str, opset: int) -> bool:
        """Whether a layer of this type may name this opset."""
        first = first_release(op, opset)
        return first is not None and self >= first

    def __str__(self) -> str:
        return f"{self.year}{' R' if self.year < 2020 else '.'}{self.number}"


# Sources: ie_cnn_net_reader_impl.cpp at each tag of opencv/dldt; for v11, OpenVINO's API 2.0
# transition guide.
FIRST_FOR_IR = {
    2: Release(2018, 3),
    3: Release(2018, 4),
    4: Release(2018, 5),
    5: Release(2019, 1),
    6: Release(2019, 2),
    7: Release(2019, 3),
    10: Release(2020, 1),
    11: Release(2022, 1),
}
# Source: ie_network_reader.cpp of 2021.4, which needs a library for them that its wheel lacks.
LAST_FOR_LEGACY_IR = Release(2020, 4)

# Source up to opset10: the page "Available Operation Sets" of docs.openvino.ai/2024. From there
# on: measured, by giving a layer of each type and opset to the PyPI wheel of each release.
_FIRST_FOR_OPSET = {
    1: Release(2020, 1),
    2: Release(2020, 2),
    3: Release(2020, 4),
    4: Release(2021, 1),
    5: Release(2021, 2),
    6: Release(2021, 3),
    7: Release(2021, 4),
    8: Release(2022, 1),
    9: Release(2022, 2),
    10: Release(2022, 3),
    11: Release(2023, 0),
    12: Release(2023, 1),
    13: Release(2023, 2),
    14: Release(2024, 0),
    15: Release(2024, 5),
    16: Release(2026, 0),
    17: Release(2026, 2),
}
# The ops that came earlier or later than the rest of their opset.
_OUT_OF_STEP = {
    (13, Release(2023, 3)): "FakeConvert ScaledDotProductAttention",
    (15, Release(2024, 2)): """Col2Im EmbeddingBagOffsets EmbeddingBagPacked ROIAlignRotated
        ScatterNDUpdate""",
    (15, Release(2024, 4)): """BitwiseLeftShift BitwiseRightShift SliceScatter StringTensorPack
        StringTensorUnpack""",
    (16, Release(2025, 0)): "Identity",
    (16, Release(2025, 1)): "ISTFT SegmentMax",
    (16, Release(2025, 2)): "SparseFillEmptyRows",
    (16, Release(2025, 3)): "AvgPool",
    (16, Release(2025, 4)): "OneHot",
    (17, Release(2026, 3)): "GroupedMatMul",
    (17, Release(2026, 4)): "BGRtoNV12 RGBtoNV12",
    (17, Release(2026, 5)): "Histc QSAPrepare SparseAttention SparseAttentionIndexer",
}
# Measured, by giving an input of each type to the PyPI wheel of each release from 2023.0 on.
FIRST_FOR_TYPE = {
    "nf4": Release(2023, 2),
    "string": Release(2023, 3),
    **dict.fromkeys(("f8e4m3", "f8e5m2"), Release(2024, 0)),
    **dict.fromkeys(("u2", "u3", "u6"), Release(2024, 1)),
    **dict.fromkeys(("f8e8m0", "f4e2m1"), Release(2024, 3)),
}


NEWEST = Release(max(_NUMBERS), _NUMBERS[max(_NUMBERS)][1])


@lru_cache(maxsize=4096)
def first_release(op: str, opset: int) -> Release | None:
    """The first release that has this type in this opset; None for an opset not listed here."""
    for (number, release), names in _OUT_OF_STEP.items():
        if number == opset and op.lower() in names.lower().split():
            return release
    return _FIRST_FOR_OPSET.get(opset)
