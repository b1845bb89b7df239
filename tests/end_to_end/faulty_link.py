"""A relay on loopback that breaks its connections on cue."""

import contextlib
import select
import socket
import threading


class FaultyLink(contextlib.AbstractContextManager):
    """Passes bytes to and from a server until `cut_when(up, down)` holds.

    That is asked before any bytes go on, with the counts so far, and is dropped once it has struck.
    Express connections are counted, and may be sent elsewhere. New ones follow `server_address`.
    """

    def __init__(self, server_address, express_address=None):
        self.server_address = server_address
        self._express_address = express_address
        self.greetings = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.cut_when = None
        self.cuts = 0
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _connect_for(self, client):
        is_express = client.recv(1, socket.MSG_PEEK) == b"T"
        with self._lock:
            self.greetings += is_express
        address = (is_express and self._express_address) or self.server_address
        return socket.create_connection(address.split(":"))

    def _relay(self, client):
        with contextlib.suppress(OSError), client, self._connect_for(client) as server:
            counts = {client: 0, server: 0}
            while True:
                source = select.select(list(counts), [], [])[0][0]
                data = source.recv(1 << 16)
                counts[source] += len(data)
                if not data:
                    return
                with self._lock:
                    if self.cut_when and self.cut_when(counts[client], counts[server]):
                        self.cut_when = None
                        self.cuts += 1
                        return
                (server if source is client else client).sendall(data)

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
