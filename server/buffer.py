"""An open document: its text, its analysis, and the statistics of its last run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.uris import to_fs_path

from ..analyzers.config.loading import FILE_NAMES, Config, SettingsError, find_config, full_path
from ..analyzers.engine.check import run_rules
from ..analyzers.engine.context import Context
from ..analyzers.engine.evidence import Evidence
from ..analyzers.engine.finding import Finding
from ..model.core.document import Document
from ..model.core.model import Model
from ..model.formats.loading import enforce_limits, read_binary, read_document
from ..model.formats.registry import file_type
from ..model.navigation import Navigator
from ..model.problems import IrlensError, explain_bug
from ..model.text import Span, Text, TextEdit
from ..runtime.compare.messages import Comparison
from ..runtime.load.messages import LoadResult
from ..runtime.profile.messages import Profile
from ..runtime.worker.protocol import RunResult
from .positions import Positions

VIEW_SCHEME = "irlens-view"

_REVISIONS = count()


def path_of(uri: str) -> Path | None:
    """The file behind a URI. A text view has its file's URI, under a scheme of its own."""
    scheme, _, rest = uri.partition(":")
    file = to_fs_path(f"file:{rest}") if scheme in ("file", VIEW_SCHEME) else None
    return Path(file) if file else None


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


class Buffer:
    def __init__(self, item: types.TextDocumentItem, encoding: str) -> None:
        self.uri = item.uri
        self.version = item.version
        self.path = path_of(item.uri)
        self.is_view = file_type(self.path).is_binary
        """Whether the text only shows a binary file. The file is then read, not the text."""
        self.refusal: str | None = None
        """Why a model is not analysed: it is past a limit, cannot be read, or met a bug."""
        self._document: Document | None = None
        self._read(item.text)
        text = self._document.text if self._document else Text(item.text)
        self.positions = Positions(text, encoding)
        self.was_model = False
        """Whether the editor has been given diagnostics, which must then be kept up to date."""
        self.findings: list[Finding] = []
        self.last_run: Evidence[RunResult] | None = None
        self.last_comparison: Evidence[Comparison] | None = None
        self.last_load: Evidence[LoadResult] | None = None
        self.last_profile: Evidence[Profile] | None = None
        self.choices: dict[str, Any] = {}
        """What `irlens.configure` has laid over the settings file."""
        self._config = Config()
        self.config_error: str | None = None
        """Why the settings file cannot be used. `config` then holds the defaults."""
        self.revision = next(_REVISIONS)
        """Unlike `version`, it also changes after a run, and when a file on disk does."""
        self._context: Context | None = None
        self._navigator: Navigator | None = None
        folders = full_path(self.path).parents if self.path else ()
        self._settings_files = [folder / name for folder in folders for name in FILE_NAMES]
        self._data_files = self._document.data_files() if self._document else []
        self._settings_stamps: object = None
        self._data_stamps = [*map(_stamp, self._data_files)]

    @property
    def model(self) -> Model | None:
        """None while the text is not a model, such as other XML."""
        return self._context.model if self._context else None

    @property
    def folder(self) -> Path:
        """Where the paths that the editor gives start."""
        return self.path.parent if self.path else Path()

    @property
    def config(self) -> Config:
        return self._config.overridden(self.choices, self.folder)

    @property
    def navigator(self) -> Navigator:
        model = self.require_model()
        self._navigator = self._navigator or model.format.navigator(model)
        return self._navigator

    @property
    def is_stale(self) -> bool:
        """Whether the settings or the weights on disk have changed since the last analysis."""
        model = self.model
        return model is not None and (
            self._settings_stamps != [*map(_stamp, self._settings_files)]
            or self._data_stamps != [*map(_stamp, self._data_files)]
            or model.weights != model.document.open_weights(self.path)
        )

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri, self.positions.range(span))

    def require_model(self) -> Model:
        if self.refusal:
            raise IrlensError(self.refusal)
        if self.model is None:
            name = self.path.name if self.path else self.uri
            raise IrlensError(f"{name} is not a model: expected {file_type(self.path).expected}")
        return self.model

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """After a failure only the text is kept, and the next edit reads it afresh."""
        try:
            yield
        except Exception as error:
            is_worded = isinstance(error, IrlensError)
            self.refusal = str(error) if is_worded else explain_bug(error, "the analysis")
            self._document = self._context = None

    def _read(self, text: str) -> None:
        self.refusal = None
        with self._refusing():
            content = read_binary(self.path) if self.path and self.is_view else text
            document = read_document(content, self.path)
            is_asked_for = self.uri.startswith(f"{VIEW_SCHEME}:")
            is_model = document is not None and (document.is_recognized or is_asked_for)
            self._document = document if is_model else None

    def _reread(self) -> None:
        self._read(self.positions.text.content)
        if self._document is not None:
            self.positions = self.positions._replace(text=self._document.text)

    def change(self, version: int, changes: Sequence[types.TextDocumentContentChangeEvent]) -> None:
        self.version = version
        if self.is_view:
            self._reread()
            return
        for change in changes:
            text = self.positions.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                span = self.positions.span(change.range)
            else:
                span = Span(0, len(text.content))
            self._edit(TextEdit(span.start, span.end, change.text))

    def _edit(self, edit: TextEdit) -> None:
        """An edit can also make a model of other text, or the reverse."""
        text = None
        if self._document is not None:
            with self._refusing():
                enforce_limits(edit.replacement, self.path)
                edited = self._document.edited(edit)
                text, self._document = edited.text, edited if edited.is_recognized else None
        if text is None:
            text = self.positions.text.edited(edit)
            self._read(text.content)
        self.positions = self.positions._replace(text=text)

    def analyze(self) -> None:
        with self._refusing():
            self._analyze()

    def _analyze(self) -> None:
        earlier, self._context, self.findings = self._context, None, []
        self._navigator, self.revision = None, next(_REVISIONS)
        if self._document is not None:
            self._follow_disk()
        if self._document is not None:
            weights = self._document.open_weights(self.path)
            model = Model(self.path, self._document, weights, earlier and earlier.model)
            self._context = Context(
                model,
                self.config.settings,
                earlier,
                run=self.last_run,
                comparison=self.last_comparison,
                load=self.last_load,
                timings=self.last_profile,
            )
            self.findings = run_rules(self._context, for_editor=True)

    def _follow_disk(self) -> None:
        if self._settings_stamps != (stamps := [*map(_stamp, self._settings_files)]):
            self._settings_stamps = stamps
            try:
                self._config, self.config_error = find_config(self.path), None
            except SettingsError as error:
                self._config, self.config_error = Config(), str(error)
        if self._data_stamps != (stamps := [*map(_stamp, self._data_files)]):
            self._data_stamps, self.last_load = stamps, None
            # A document looks at the files that it names while it is read.
            self._reread()
