"""The XML form of OpenVINO IR, of every version, and the meaning of versions 10 and 11."""

LEGACY_VERSIONS = range(2, 8)
MODERN_VERSIONS = (10, 11)
