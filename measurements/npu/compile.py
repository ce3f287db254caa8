"""Prints the NPU compiler's verdict on each IR file: `python compile.py PLATFORM MODEL.xml...`

It needs a build of OpenVINO that holds the compiler, as the Windows wheel does, and no NPU.
"""

import os
import signal
import sys
import threading

import openvino as ov

MAX_SECONDS = int(os.environ.get("NPU_MAX_SECONDS", "30"))
"""The compiler never finishes some models. Large ones need more than the default."""


def main() -> None:
    platform, *paths = sys.argv[1:]
    core = ov.Core()
    for path in paths:
        print(f"compiling\t{path}", flush=True)
        # An orderly exit would wait for the compiler's threads.
        watchdog = threading.Timer(MAX_SECONDS, os.kill, (os.getpid(), signal.SIGTERM))
        watchdog.start()
        try:
            core.compile_model(path, "NPU", {"NPU_PLATFORM": platform})
        except RuntimeError as error:
            print(f"\nrefused\t{path}\t{' '.join(str(error).split())}", flush=True)
        else:
            print(f"\ncompiles\t{path}", flush=True)
        watchdog.cancel()


if __name__ == "__main__":
    main()
