"""A real nginx in front of a server, set up as people often do: it is not transparent.

As a program, runs a command with FENCEPOST_URL and FENCEPOST_API_KEY set for a new server, and with
that server and its gateway described as JSON in FENCEPOST_TEST_DEPLOYMENT.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .server import BINARY, Server, clean_environment, running_server

PREFIX = "/fencepost"

# With a path in proxy_pass, nginx decodes the request's path, merges slashes and resolves dots.
CONFIGURATION = """
daemon off;
pid nginx.pid;
error_log stderr crit;
events {}
http {
    access_log off;
    client_body_buffer_size 128k;
    proxy_buffering off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {
        listen 127.0.0.1:%(port)d;
        location %(prefix)s/ {
            if ($request_method = DELETE) { rewrite ^%(prefix)s/(.*) /without-body/$1 last; }
            proxy_pass %(upstream)s/;
        }
        location /without-body/ {
            internal;
            proxy_pass_request_body off;
            proxy_set_header Content-Length "";
            proxy_pass %(upstream)s/;
        }
        location / { return 404; }
    }
}
"""


@contextmanager
def running_gateway(server: Server) -> Iterator[int]:
    """Starts nginx, and yields its port."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or "nginx"
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        port = listener.getsockname()[1]
        values = {"port": port, "prefix": PREFIX, "upstream": server.url}
        Path(folder, "nginx.conf").write_text(CONFIGURATION % values)
        # nginx inherits the listening socket, so nothing can take the port or connect too early.
        listener.setblocking(False)
        process = subprocess.Popen(
            [nginx, "-p", folder, "-c", "nginx.conf", "-e", "start.log"],
            env={"NGINX": f"{listener.fileno()};"},
            pass_fds=[listener.fileno()],
        )
        try:
            yield port
        finally:
            process.terminate()
            process.wait(60)


if __name__ == "__main__":
    with running_server() as server, running_gateway(server) as gateway_port:
        api_key = server.new_project()
        deployment = {
            "url": server.url,
            "gateway": f"http://127.0.0.1:{gateway_port}{PREFIX}",
            "api_key": api_key,
            "binary": str(BINARY),
            "database_url": server.database_url,
        }
        settings = {
            "FENCEPOST_URL": server.url,
            "FENCEPOST_API_KEY": api_key,
            # The tests refuse to run without this, so they never touch a developer's own server.
            "FENCEPOST_TEST_DEPLOYMENT": json.dumps(deployment),
        }
        sys.exit(subprocess.call(sys.argv[1:], env=clean_environment() | settings))
