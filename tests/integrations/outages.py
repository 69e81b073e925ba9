"""Servers of a test's own that are down."""

import socket
from contextlib import contextmanager


@contextmanager
def dead_server(hangs):
    """Gives the URL of a port that refuses connections, or takes them and never answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if hangs:
            port.listen(128)
        yield f"http://127.0.0.1:{port.getsockname()[1]}"
