"""receiver.py PORT LOG: accept every ping on loopback, and note its uptime in LOG."""
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with open(sys.argv[2], "a") as log:
            print(f"{time.monotonic():.1f} {self.path}", file=log)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"OK")

    do_GET = do_POST


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
