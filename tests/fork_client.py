"""What a shell runs as `evifuse` under `forks.forking_command`."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

with socket.socket(socket.AF_UNIX) as link, link.makefile("rw") as server:
    link.connect(f"{sys.argv[0]}.socket")
    socket.send_fds(link, [b"\0"], [0, 1, 2])
    print(json.dumps([sys.argv[1:], str(Path.cwd()), dict(os.environ)]), file=server, flush=True)
    pid = int(server.readline())
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(pid, number))
    code = int(server.readline())
sys.exit(code if code >= 0 else 128 - code)
