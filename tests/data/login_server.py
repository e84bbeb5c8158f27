"""A loopback stand-in for the vendors' token servers, as an HTTPS proxy that forwards nothing and over plain HTTP.

Usage: login_server.py CERTIFICATE [DELAY_SECONDS]. It prints its port, and then one line for each token request.
A refresh token works once. The first renewal issues `renewed-1`, the second `renewed-2`, and so on.
"""

import base64
import http.server
import json
import ssl
import sys
import threading
import time
import urllib.parse

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1])
delay_seconds = float(sys.argv[2]) if len(sys.argv) > 2 else 0
used_tokens = set()
lock = threading.Lock()


def parse_refresh_token(body):
    try:
        return json.loads(body)["refresh_token"]
    except ValueError:
        return urllib.parse.parse_qs(body)["refresh_token"][0]


def renew_login(refresh_token):
    """Return the HTTP status and the JSON answer."""
    with lock:
        is_reused = refresh_token in used_tokens
        used_tokens.add(refresh_token)
        number = len(used_tokens)
        print("refused" if is_reused else "accepted", refresh_token, flush=True)
    if is_reused:
        return 400, {"error": "invalid_grant", "code": "refresh_token_reused"}
    time.sleep(delay_seconds)
    claims = base64.urlsafe_b64encode(json.dumps({"exp": 1 << 32}).encode()).decode().rstrip("=")
    token = f"e30.{claims}.x{number}"
    return 200, {"access_token": token, "id_token": token, "refresh_token": f"renewed-{number}",
                 "expires_in": 28800, "scope": "user:inference"}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        Handler(context.wrap_socket(self.connection, server_side=True), self.client_address, self.server)

    def do_POST(self):
        request_body = self.rfile.read(int(self.headers.get("content-length", 0)))
        is_token_request = self.path.endswith("/oauth/token")
        status, answer = renew_login(parse_refresh_token(request_body.decode())) if is_token_request else (404, {})
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
