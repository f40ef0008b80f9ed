"""A loopback proxy in front of a test's own Redis, which can lose replies."""

import socket
import threading
from contextlib import suppress


class LossyProxy:
    """Passes each request on. Where `lose(request)` is true, it hangs up once Redis has replied."""

    def __init__(self, port, lose):
        self._port, self._lose, self.lost = port, lose, 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server, doomed = socket.create_connection(("127.0.0.1", self._port)), threading.Event()
                except ConnectionError:
                    client.close()
                    continue
                for direction in (self._requests, self._replies):
                    threading.Thread(target=direction, args=(client, server, doomed), daemon=True).start()

    def _requests(self, client, server, doomed):
        with suppress(OSError), server:
            while data := client.recv(1 << 20):
                if self._lose(data):
                    doomed.set()
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def _replies(self, client, server, doomed):
        with suppress(OSError), client:
            while (data := server.recv(1 << 20)) and not doomed.is_set():
                client.sendall(data)
            self.lost += doomed.is_set()
            client.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.close()
