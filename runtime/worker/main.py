"""The worker process: it reads requests from stdin and answers on stdout."""

from __future__ import annotations

import ctypes
import gc
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ...model.problems import IrlensError
from .. import windows
from ..compare.job import compare
from ..compare.messages import CompareRequest
from ..limits import explain_shortage, max_memory
from ..load.job import load
from ..load.messages import LoadRequest
from ..profile.job import compare_speeds, profile
from ..profile.messages import ProfileRequest, SpeedRequest
from ..quantization.fixing.job import requantize
from ..quantization.messages import RequantizeRequest
from ..reduce.capture import capture
from ..reduce.messages import CaptureRequest, EngineRequest, TrialRequest
from ..reduce.trial import describe_engine, run_trial
from ..run.cache import RunCache
from ..run.job import run
from ..run.tensor_view import TensorRequest, inspect
from ..verify.export import export
from ..verify.job import verify
from ..verify.precision import verify_precision
from ..verify.requests import VerifyPrecisionRequest, VerifyRequest, VerifySizesRequest
from ..verify.size_check import verify_sizes
from .protocol import ExportRequest, Progress, Refusal, ReportProgress, RunRequest, receive, send
from .streams import take_stdin

_PROGRESS_INTERVAL = 0.05
_PR_SET_PDEATHSIG = 1
_ALLOCATIONS_PER_COLLECTION = 50_000


JOBS: dict[type, Callable[[Any, ReportProgress], object]] = {
    RunRequest: partial(run, last=RunCache()),
    VerifyPrecisionRequest: verify_precision,
    VerifyRequest: verify,
    VerifySizesRequest: verify_sizes,
    ExportRequest: export,
    CompareRequest: compare,
    RequantizeRequest: requantize,
    TensorRequest: inspect,
    LoadRequest: load,
    ProfileRequest: profile,
    SpeedRequest: compare_speeds,
    CaptureRequest: capture,
    TrialRequest: run_trial,
    EngineRequest: describe_engine,
}


def main() -> None:
    # Libraries print to stdout, which would corrupt the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _confine()
    tune_collector()
    requests: queue.SimpleQueue[object] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(take_stdin(), requests), daemon=True).start()
    last_report = 0.0

    def report(fraction: float, message: str) -> None:
        nonlocal last_report
        if not fraction or time.monotonic() - last_report > _PROGRESS_INTERVAL:
            last_report = time.monotonic()
            send(answers, Progress(fraction, message))

    while True:
        request = requests.get()
        try:
            answer = JOBS[type(request)](request, report)
        except IrlensError as error:
            answer = Refusal(str(error))
        except MemoryError:
            answer = Refusal(f"the run {explain_shortage()}")
        except Exception as error:
            answer = Refusal(f"the run failed through a bug in irlens: {error!r}")
        send(answers, answer)
        # The collector counts objects, and would leave the few that hold large tensors for long.
        gc.collect()


def tune_collector() -> None:
    # The collection after each job need not go through the modules again.
    gc.freeze()
    # Models and runs make objects by the million, and hardly a cycle.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def _confine() -> None:
    """Even a kernel that holds the interpreter must not outgrow the limit or outlive the parent."""
    if sys.platform == "win32":
        windows.confine(int(max_memory()))
    elif sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (int(max_memory()), hard))
        # The search for the layer that crashes an engine would leave a dozen dumps.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _listen(descriptor: int, requests: queue.SimpleQueue[object]) -> None:
    """Ends the process when the parent goes, even in the middle of a run."""
    for request in receive(os.fdopen(descriptor, "rb", 0)):
        requests.put(request)
    os._exit(0)


if __name__ == "__main__":
    main()
