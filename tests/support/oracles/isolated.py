"""Calls functions in a child process, because OpenVINO crashes or hangs on some models."""

import multiprocessing


class Failed(Exception):
    """The function raised an exception, crashed or did not return in time."""


class Isolated:
    """One child process, started again whenever it is lost."""

    def __init__(self, patience=60):
        self._patience = patience
        self._child = self._pipe = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._stop()

    def call(self, function, *arguments):
        if self._child is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._child = context.Process(target=_serve, args=(far_end,), daemon=True)
            self._child.start()
            far_end.close()
        try:
            self._pipe.send((function, arguments))
            if not self._pipe.poll(self._patience):
                raise TimeoutError
            result = self._pipe.recv()
        except (EOFError, OSError) as error:
            self._stop()
            raise Failed("it hung" if isinstance(error, TimeoutError) else "it crashed") from None
        if isinstance(result, Failed):
            raise result
        return result

    def _stop(self):
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self._pipe.close()
            self._child = None


def _serve(pipe):
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send(function(*arguments))
        except Exception as error:
            pipe.send(Failed(str(error)))
