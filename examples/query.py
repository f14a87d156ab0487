#!/usr/bin/env python3
"""
Asks the daemon's socket, as statd-protocol(7) describes, what the next seconds bring.

    examples/query.py [SECONDS [PATTERN...]]

With no seconds, or 0, it asks for the totals so far.
"""

import json
import os
import socket
import sys

seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 0
request = {"op": "get", "match": sys.argv[2:] or ["*"], "fresh": True}
if seconds:
    request["for"] = seconds

default = "/run/statd" if os.path.isdir("/run/statd/clients") else f"/dev/shm/statd-{os.getuid()}"
path = os.path.join(os.environ.get("STATD_DIR") or default, "statd.sock")
with socket.socket(socket.AF_UNIX) as connection:
    try:
        connection.connect(path)
    except OSError as error:
        sys.exit(f"cannot connect to {path}: {error.strerror}; is statd running?")
    connection.sendall(json.dumps(request).encode() + b"\n")
    reply = json.loads(connection.makefile("rb").readline())

if not reply["ok"]:
    sys.exit(reply["error"]["message"])
for row in reply["rows"]:
    figures = row["over"]["for" if seconds else "total"]
    shown = (f"{key}={figures[key]}" for key in ("count", "sum", "avg", "value") if key in figures)
    print(json.dumps(row["app"]), row["name"], json.dumps(row["labels"]), *shown)
