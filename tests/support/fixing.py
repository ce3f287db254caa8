"""`irlens fix` without its processes."""

from pathlib import Path

from irlens.analyzers.config.loading import Config
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.driver import FixDriver
from irlens.model import load
from irlens.model.files.saving import save_copy
from irlens.runtime.worker.main import JOBS


def call(request):
    return JOBS[type(request)](request, lambda fraction, message: None)


def fix_model(path, out=None, *, batch=None, shapes=None, unsafe=False, **settings):
    """Saves the result to `out` unless it is refused."""
    driver = FixDriver(load(path), Config(Settings(**settings)), call, unsafe=unsafe)
    if shapes and not settings.get("select"):
        driver.apply_fixes_for(batch, shapes)
    else:
        driver.apply_fixes(batch=None if shapes else batch)
    if batch or shapes:
        driver.resize(batch, shapes or {})
    if out and not driver.refusal:
        save_copy(driver.model, Path(out))
    return driver


def verdicts(driver):
    return [stage.verdict.status for stage in driver.stages]
