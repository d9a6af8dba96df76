"""An HTTP proxy and a SOCKS proxy on the loopback address. Every name leads them to that address."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager


def _http_target(client):
    request = b""
    while not request.endswith(b"\r\n\r\n"):
        request += client.recv(1, socket.MSG_WAITALL) or b"\r\n\r\n"
    host, _, port = request.split()[1].decode().rpartition(":")
    return host, int(port), b"HTTP/1.1 200 OK\r\n\r\n"


def _socks_target(client):
    def read(count):
        return client.recv(count, socket.MSG_WAITALL)

    read(read(2)[1])
    client.sendall(b"\x05\x00")
    is_a_name = read(4)[3] == 3
    host = read(read(1)[0]).decode() if is_a_name else socket.inet_ntoa(read(4))
    return host, int.from_bytes(read(2)), b"\x05\x00\x00\x01" + bytes(6)


@contextmanager
def tunnel(scheme):
    """Yields the proxy's URL, and the list of the hosts that it is asked for."""
    hosts = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            host, port, reply = {"http": _http_target, "socks5": _socks_target}[scheme](self.request)
            hosts.append(host)
            with socket.create_connection(("127.0.0.1", port)) as server:
                self.request.sendall(reply)
                other = {self.request: server, server: self.request}
                while True:
                    ready = select.select(other, [], [])[0][0]
                    if not (data := ready.recv(2**16)):
                        return
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        proxy.handle_error = lambda *_: None  # a client may hang up
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{scheme}://127.0.0.1:{proxy.server_address[1]}", hosts
        finally:
            proxy.shutdown()
