"""A process that runs functions, and is replaced when one of them crashes or hangs."""

import multiprocessing
import signal


class DiedError(Exception):
    """A call crashed or hung."""


def _serve(pipe):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send((function(*arguments), None))
        except Exception as error:
            pipe.send((None, error))


class Worker:
    def __init__(self, seconds=120):
        self.seconds = seconds
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()

    def __call__(self, function, *arguments):
        if not self.process:
            self._start()
        self.pipe.send((function, arguments))
        if not self.pipe.poll(self.seconds):
            self._stop()
            raise DiedError(f"hang: no answer in {self.seconds} s")
        try:
            result, error = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            status = self.process.exitcode
            self._stop()
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            raise DiedError(f"crash: {cause}") from None
        if error:
            raise error
        return result

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=[theirs], daemon=True)
        self.process.start()
        theirs.close()

    def _stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.process = None
