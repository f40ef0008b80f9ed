"""Loopback proxies in front of a test's own Redis, which lose replies or act as a managed service does."""

import socket
import threading
from contextlib import suppress

import hiredis


class LossyProxy:
    """Passes each request on. Where `lose(request)` is true, it hangs up once Redis has replied."""

    def __init__(self, port, lose):
        self.port, self._lose, self.lost = port, lose, 0  # a new port is for new connections only
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server, doomed = socket.create_connection(("127.0.0.1", self.port)), threading.Event()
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
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # which wakes the thread that waits in `accept`
        self._listener.close()


class ManagedProxy(LossyProxy):
    """Refuses the commands in `missing`, and calls of more than `most_arguments`. `rewrite` may change any other."""

    def __init__(self, port, missing=(), most_arguments=3999, rewrite=lambda words: words):
        self._missing, self._most_arguments, self._rewrite = missing, most_arguments, rewrite
        self.refused = []
        super().__init__(port, lose=None)

    def _requests(self, client, server, doomed):
        requests = hiredis.Reader()
        with suppress(OSError), server:
            while data := client.recv(1 << 20):
                requests.feed(data)
                while words := requests.gets():
                    server.sendall(hiredis.pack_command(tuple(self._passed_on(words))))
            server.shutdown(socket.SHUT_RDWR)

    def _passed_on(self, words):
        name = words[0].decode().upper()
        if name in self._missing:
            error = f"ERR unknown command '{name}'"
        elif len(words) - 1 > self._most_arguments:
            error = f"ERR {name} has {len(words) - 1} arguments, which is too many"
        else:
            return self._rewrite(words)
        self.refused.append(name)
        return ["EVAL", "return redis.error_reply(ARGV[1])", 0, error]  # through Redis, to keep the replies in order
