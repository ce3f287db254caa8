"""An open document: its text, its analysis, and the statistics of its last run."""

from __future__ import annotations

from asyncio import Future
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from lsprotocol import types
from pygls.uris import to_fs_path

from ..analyzers.analyses.counterparts import compared_layer
from ..analyzers.config.loading import FILE_NAMES, Config, SettingsError, find_config, full_path
from ..analyzers.engine.check import run_rules
from ..analyzers.engine.context import Context
from ..analyzers.engine.evidence import Evidence
from ..analyzers.engine.finding import Finding
from ..model.core.document import Document
from ..model.core.graph import Layer
from ..model.core.model import Model
from ..model.edit.text_changes import spanning_edit
from ..model.formats.loading import enforce_limits, read_binary, read_document
from ..model.formats.registry import file_type
from ..model.navigation import Navigator
from ..model.problems import IrlensError, explain_bug
from ..model.text import Span, Text, TextEdit
from ..runtime.compare.messages import Comparison
from ..runtime.inputs.prepare import find_input
from ..runtime.load.messages import LoadResult
from ..runtime.options import RunOptions
from ..runtime.profile.messages import Profile
from ..runtime.worker.protocol import RunResult
from .backlog import Backlog, Change
from .conditions import Conditions, stamp_of
from .positions import Positions

VIEW_SCHEME = "irlens-view"

_REVISIONS = count()
_ANALYSED = (
    *("version", "refusal", "positions", "findings", "config_error", "revision", "_document"),
    *("_config", "_context", "_navigator", "_data_files", "_settings_stamps", "_data_stamps"),
    "_is_read",
)
"""The attributes that an analysis sets."""


def path_of(uri: str) -> Path | None:
    """The file behind a URI. A text view has its file's URI, under a scheme of its own."""
    scheme, _, rest = uri.partition(":")
    file = to_fs_path(f"file:{rest}") if scheme in ("file", VIEW_SCHEME) else None
    return Path(file) if file else None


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
        self._is_read = False
        self.positions = Positions(Text(item.text), encoding)
        self.backlog = Backlog()
        self.analysis: Future[None] | None = None
        """While it lasts, the other attributes are those of an earlier text."""
        self.needs_analysis = False
        """Whether something besides the text has changed since `analysis` began."""
        self.commands: set[Future[Any]] = set()
        """Those that are running, and end when the document is closed."""
        self.was_model = False
        """Whether the editor has been given diagnostics, which must then be kept up to date."""
        self.findings: list[Finding] = []
        self.last_run: Evidence[RunResult] | None = None
        self.whole_run: Evidence[RunResult] | None = None
        """After a run that ended at a layer, the one before it, which has the later layers."""
        self.last_comparison: Evidence[Comparison] | None = None
        self.last_load: Evidence[LoadResult] | None = None
        self.last_profile: Evidence[Profile] | None = None
        self.conditions = WeakKeyDictionary[Evidence[Any], Conditions]()
        self.choices: dict[str, Any] = {}
        """What `irlens.configure` has laid over the settings file."""
        self._config = Config()
        self.config_error: str | None = None
        """Why the settings file cannot be used. `config` then holds the defaults."""
        self.told_error: str | None = None
        """The `config_error` of the last analysis that the user has seen."""
        self.revision = next(_REVISIONS)
        """Unlike `version`, it also changes after a run, and when a file on disk does."""
        self._context: Context | None = None
        self._navigator: Navigator | None = None
        folders = full_path(self.path).parents if self.path else ()
        self._settings_files = [folder / name for folder in folders for name in FILE_NAMES]
        self._data_files: list[Path] = []
        self._settings_stamps: object = None
        self._data_stamps: object = []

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
        return self._config_for(self.model)

    def _config_for(self, model: Model | None) -> Config:
        choices = self.choices
        if model and isinstance(files := choices.get("input"), list):
            choices = choices | {"input": _for_present_inputs(model, files)}
        return self._config.overridden(choices, self.folder)

    def run_of(self, layer: Layer) -> Evidence[RunResult] | None:
        """The last that reached the layer."""
        runs = filter(None, (self.last_run, self.whole_run))
        return next((run for run in runs if layer.key in run.result.by_key), None)

    def compared_as(self, layer: Layer) -> Layer:
        """A blamed layer without a counterpart is shown by the one that finishes its work."""
        if self.last_comparison and any(each.subject == layer for each in self.findings):
            return compared_layer(layer, self.last_comparison.result.by_key) or layer
        return layer

    @property
    def navigator(self) -> Navigator:
        model = self.require_model()
        self._navigator = self._navigator or model.format.navigator(model)
        return self._navigator

    @property
    def is_stale(self) -> bool:
        """Whether the settings, weights or inputs on disk have changed since the analysis."""
        model = self.model
        return model is not None and (
            self._settings_stamps != [*map(stamp_of, self._settings_files)]
            or self._data_stamps != [*map(stamp_of, self._data_files)]
            or model.weights != model.document.open_weights(self.path)
            or any(old.outdated_by != new for old, new in self._changes(self.config.options))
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

    def analyzed(self) -> Buffer:
        """A copy that has taken the waiting changes. This may run on another thread."""
        draft = copy(self)
        if not draft._is_read:
            draft._is_read = True
            draft._reread()
            draft._data_files = draft._document.data_files() if draft._document else []
            draft._data_stamps = [*map(stamp_of, draft._data_files)]
        for change in self.backlog.take_changes():
            draft._change(change)
        draft.analyze()
        return draft

    def adopt(self, draft: Buffer) -> None:
        vars(self).update({name: vars(draft)[name] for name in _ANALYSED})

    def _change(self, change: Change) -> None:
        self.version = change.version
        if self.is_view:
            self._reread()
            return
        for edit in change.edits:
            text = self.positions.text
            if isinstance(edit, types.TextDocumentContentChangePartial):
                self._edit(TextEdit(*self.positions.span(edit.range), edit.text))
            else:
                self._edit(spanning_edit(text.content, edit.text))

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
            config = self._config_for(model)
            for evidence, change in self._changes(config.options):
                evidence.outdated_by = change
            self._context = Context(
                model,
                config.settings,
                earlier,
                run=self.last_run,
                comparison=self.last_comparison,
                load=self.last_load,
                timings=self.last_profile,
            )
            self.findings = run_rules(self._context, for_editor=True)
            if self.whole_run:
                later = run_rules(Context(model, config.settings, run=self.whole_run), using="run")
                known = {(each.rule, each.subject) for each in self.findings}
                self.findings += (
                    each
                    for each in later
                    if each.subject and self.run_of(each.subject) is self.whole_run
                    if (each.rule, each.subject) not in known
                )

    def _changes(self, options: RunOptions) -> Iterator[tuple[Evidence[Any], str | None]]:
        """Each result, and what has changed since that it depends on."""
        for evidence in (self.last_run, self.whole_run, self.last_comparison, self.last_profile):
            if evidence and (conditions := self.conditions.get(evidence)):
                yield evidence, conditions.change(options)

    def _follow_disk(self) -> None:
        if self._settings_stamps != (stamps := [*map(stamp_of, self._settings_files)]):
            self._settings_stamps = stamps
            try:
                self._config, self.config_error = find_config(self.path), None
            except SettingsError as error:
                self._config, self.config_error = Config(), str(error)
        if self._data_stamps != (stamps := [*map(stamp_of, self._data_files)]):
            self._data_stamps = stamps
            if self.last_load:
                self.last_load.outdated_by = "a data file has changed"
            # A document looks at the files that it names while it is read.
            self._reread()


def _for_present_inputs(model: Model, files: list[object]) -> list[object]:
    """A file stays with an input that was renamed, and goes with one that was removed."""
    names = {entry: entry.partition("=")[0] for entry in files if isinstance(entry, str)}
    found: dict[str, Layer | None] = {}
    for entry in (entry for entry in names if "=" in entry and not Path(entry).is_absolute()):
        found[entry] = None
        with suppress(IrlensError):
            found[entry] = find_input(model, names[entry])
    lost = [entry for entry, layer in found.items() if layer is None]
    free = [layer for layer in model.inputs if layer not in found.values()]
    kept = [entry for entry in files if entry not in lost]
    if len(lost) == len(free) == 1:
        kept.append(f"{free[0].name}={lost[0].partition('=')[2]}")
    return kept
