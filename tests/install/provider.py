"""A Chat Completions server on loopback. Its first reply breaks the schema, and its repair fits."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Provider(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer({})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        is_repair = len(request["messages"]) > 2
        data = {"category": "flight", "action": "search", "details": {"from": "Boston", "to": "Paris"}}
        reply = {"event": "intent.flight.search", "data": data if is_repair else 1}
        self.answer({"choices": [{"finish_reason": "stop", "message": {"content": json.dumps(reply)}}]})

    def answer(self, body: object) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Provider).serve_forever()
