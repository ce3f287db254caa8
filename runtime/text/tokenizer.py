"""Finds and reads a model's `tokenizer.json`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...model.core.model import Model
from ...model.core.weights import Stamp
from ...model.formats.loading import read_text
from ...model.problems import IrlensError
from ..options import RunOptions

FILE_NAME = "tokenizer.json"
_PAD_TOKENS = ("[PAD]", "<pad>", "<|pad|>")
_EXPORT_FOLDER = re.compile("onnx|openvino", re.IGNORECASE)
_CONFIGS = ("generation_config.json", "config.json")


class Tokenizer:
    def __init__(self, path: Path) -> None:
        try:
            import tokenizers
        except ImportError:
            raise IrlensError(
                "a prompt needs the text extra: run `pip install 'irlens[text]'`"
            ) from None
        self.path, text = path, read_text(path)[0]
        try:
            self._library = library = tokenizers.Tokenizer.from_str(text)
        except Exception as error:  # The library raises nothing narrower.
            raise IrlensError(
                f"cannot read {path}: expected a {FILE_NAME} as the tokenizers library saves it "
                f"({str(error)[:200]})"
            ) from None
        pads = [(library.padding or {}).get("pad_id"), *map(library.token_to_id, _PAD_TOKENS)]
        self.pad_id: int = next((each for each in pads if each is not None), 0)
        # The file may ask for the padding that its model was trained with.
        library.no_padding()
        library.no_truncation()

    def encode(self, text: str) -> tuple[list[int], bool]:
        """The ids, and whether a token such as [SEP] was added to close them."""
        try:
            encoding = self._library.encode(text)
        except Exception as error:
            raise IrlensError(f"{self.path} cannot tokenize the prompt: {error}") from None
        return encoding.ids, encoding.special_tokens_mask[-1:] == [1] and bool(text)

    def decode(self, ids: Sequence[int]) -> str:
        return self._library.decode(list(ids))

    def label(self, token: int) -> str:
        """One token as it reads in a text, with its leading space."""
        if token < 0 or (spelling := self._library.id_to_token(token)) is None:
            return f"<{token}>"
        # Some decoders drop the space before the first word of a text.
        once, twice = (self._library.decode([token] * n, skip_special_tokens=False) for n in (1, 2))
        text = twice[len(once) :]
        return text if text and "\ufffd" not in text else spelling

    @property
    def start_id(self) -> int:
        """The token with which the decoder of an encoder-decoder model starts."""
        for name in _CONFIGS:
            with suppress(IrlensError, ValueError, AttributeError):
                config = json.loads(read_text(self.path.with_name(name))[0])
                if isinstance(start := config.get("decoder_start_token_id"), int):
                    return start
        return self.pad_id


def tokenizer_path(options: RunOptions, *models: Model | None) -> Path | None:
    """The named tokenizer, else the first that lies beside one of the models."""
    if options.tokenizer is None:
        return next((path for path in _places(models) if path.is_file()), None)
    path = Path(options.tokenizer)
    return path / FILE_NAME if path.is_dir() else path


def require_tokenizer(options: RunOptions, model: Model) -> Tokenizer:
    if (path := tokenizer_path(options, model)) is None:
        raise IrlensError(
            f"a prompt needs a tokenizer, and there is no {FILE_NAME} beside "
            f"{model.path or 'the model'}; put it there, or name one with --tokenizer"
        )
    try:
        return _read(path, Stamp.of(path.stat()))
    except OSError as error:
        raise IrlensError(f"cannot read the tokenizer {path}: {error.strerror}") from None


def optional_tokenizer(options: RunOptions, model: Model) -> Tokenizer | None:
    """To show ids as text, which is not worth a refusal."""
    with suppress(IrlensError):
        return require_tokenizer(options, model)
    return None


def _places(models: Sequence[Model | None]) -> Iterator[Path]:
    for model in models:
        if model and model.path:
            folder = model.path.absolute().parent
            yield folder / FILE_NAME
            # Repositories on Hugging Face keep their exports in a folder named for the format.
            if _EXPORT_FOLDER.match(folder.name):
                yield folder.parent / FILE_NAME


@lru_cache(maxsize=1)
def _read(path: Path, version: Stamp) -> Tokenizer:
    return Tokenizer(path)
