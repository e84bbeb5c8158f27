"""A proxy on loopback that serves a directory over TLS in the place of every destination, and forwards nothing.

Usage: https_proxy.py DIRECTORY, which holds certificate.pem and key.pem. Prints its port, and exits with its input.
"""
import base64
import http.server
import os
import ssl
import sys
import threading

os.chdir(sys.argv[1])
tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls_context.load_cert_chain("certificate.pem", "key.pem")
EXPECTED_AUTHORIZATION = "Basic " + base64.b64encode(b"owner:p@ss").decode()


class ProxyRequestHandler(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        if self.headers["Proxy-Authorization"] != EXPECTED_AUTHORIZATION:
            self.send_response(407)
            self.send_header("Proxy-Authenticate", 'Basic realm="proxy"')
            self.send_header("Connection", "close")
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        self.send_response(200)
        self.end_headers()
        with tls_context.wrap_socket(self.connection, server_side=True) as tunnel:
            http.server.SimpleHTTPRequestHandler(tunnel, self.client_address, self.server)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), ProxyRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
