"""OpenVINO IR of every version: its XML, and the meaning of its layers."""
