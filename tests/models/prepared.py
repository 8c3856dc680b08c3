"""A Chat Completions server on loopback that gives the examples prepared replies. Usage: prepared.py PORT"""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer


def event(name: str, **data: object) -> object:
    return {"event": name, "data": data}


# A request gets the reply of the first text that its last message holds.
REPLIES: dict[str, object] = {
    "from Boston to Paris": event(
        "intent.flight.search", category="flight", action="search", details={"from": "Boston", "to": "Paris"}
    ),
    "A table for 4": event("table.reserve", datetime="2027-03-05T19:30:00Z", party_size=4),
    "Ada Byron": {"name": "Ada Byron", "email": "ada@example.com", "phone": "555-0100"},
    "refund order A-17": event("intent.refund", order_id="A-17"),
    'the event "search"': event("search", keywords="holiday"),
    'the event "read"': event("read", title="Leave"),
    'the event "answer"': event("answer", text="You get 28 days.", title="Leave"),
    "The task: What is 12 times 12?": event("solution", approach="Add them.", answer="24"),
    "The task: Multiply twelve by itself": event("solution", approach="Multiply them.", answer="144"),
}


class Provider(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(HTTPStatus.OK, {})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        question = request["messages"][-1]["content"]
        reply = next((reply for text, reply in REPLIES.items() if text in question), None)
        if reply is None:
            self.answer(HTTPStatus.BAD_REQUEST, {"error": {"message": f"no reply is prepared for: {question}"}})
        else:
            choice = {"finish_reason": "stop", "message": {"content": json.dumps(reply)}}
            self.answer(HTTPStatus.OK, {"choices": [choice]})

    def answer(self, status: HTTPStatus, body: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Provider).serve_forever()
