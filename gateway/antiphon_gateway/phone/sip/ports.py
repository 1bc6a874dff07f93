"""The UDP ports for calls' audio."""

import itertools
import socket
from contextlib import ExitStack, suppress

from ...network import bind_udp


class Ports:
    def __init__(self, host: str, first: int, last: int) -> None:
        self._host, self._evens = host, range(first + first % 2, last, 2)
        self._rota = itertools.cycle(self._evens)
        """In turn, so that a call does not get the late packets of the one before."""

    def bind_pair(self) -> tuple[socket.socket, socket.socket] | None:
        """For RTP and RTCP. None if all are in use."""
        for port in itertools.islice(self._rota, len(self._evens)):
            with suppress(OSError), ExitStack() as on_failure:
                rtp = on_failure.enter_context(bind_udp(self._host, port))
                rtcp = bind_udp(self._host, port + 1)
                on_failure.pop_all()
                return rtp, rtcp
        return None
