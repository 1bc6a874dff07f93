"""An event loop whose clock jumps ahead whenever every task is waiting."""

import asyncio
import selectors


class _JumpingSelector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        if ready := super().select(0):
            return ready
        if timeout is None:
            raise RuntimeError("Every task is waiting, and no timer is set.")
        self.now += max(timeout, 1e-9) if timeout else 0
        return []


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _JumpingSelector()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.now

    def run_in_executor(self, executor, function, *args):
        """Inference takes no time, so a test gives the same result on any machine."""
        future = self.create_future()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def now():
    return asyncio.get_running_loop().time()
