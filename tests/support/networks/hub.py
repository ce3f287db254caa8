"""A real transformer from Hugging Face. Tests that need it skip without a network."""

import pytest
from huggingface_hub import hf_hub_download


def minilm():
    try:
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:  # Its network errors share no narrower base.
        pytest.skip(f"Xenova/all-MiniLM-L6-v2 could not be downloaded: {error}")
