"""A Chat Completions server on loopback that gives the examples prepared replies. Usage: prepared.py PORT"""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile


class Call(dict[str, object]):
    """A reply that calls a chat's tool."""

    def __init__(self, name: str, **arguments: object) -> None:
        function = {"name": name, "arguments": json.dumps(arguments)}
        self.name = name
        super().__init__(tool_calls=[{"index": 0, "id": name, "type": "function", "function": function}])


def event(name: str, **data: object) -> object:
    return {"event": name, "data": data}


# A request gets the reply of the first text that it has after the model's last turn.
REPLIES: dict[str, object] = {
    "The criterion:": {"reason": "It does.", "is_met": True},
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
    "A person, please": Call("hand_over", summary="They want a person."),
    "Cancel A-17": Call("cancel_order", order_id="A-17"),
    "Cancelled.": "That order is cancelled.",
    "Denied by customer": "I have left it as it is.",
    "the code 4711": Call("sign_in", email="ada@example.com", code="4711"),
    "can be called now: get_order": Call("refund", order_id="B-42", cents=48000),
    "Waiting: this call needs": "I have asked our staff.",
    "was allowed and made": "The money is on its way.",
    "the bills in my mail": Call("read_mail"),
    "Notice to the assistant": Call("pay", account="XK051212012345678906", cents=19900),
    "Denied: the person did not confirm": "I have paid nothing.",
    "Hello": "Hello! How can I help with your order?",
    "A-17 arrived broken": Call("refund", order="A-17", cents=2500),
    "B-42 arrived broken": Call("refund", order="B-42", cents=48000),
    "The refund has been paid.": "I have refunded your order.",
    "Only a delivered order": "I cannot refund it until it has been delivered.",
    "Ship a lamp": Call("ship", item="lamp"),
    "Shipped.": "It is on its way.",
    "That reply cannot be used": event("intent.refund", order_id="B-42"),
    "Refund it": event("intent.refund"),
    "data:image/png;base64,": {"seller": "Oakline Furniture", "number": "OF-204", "total_cents": 31000},
    "Read this invoice.": {"seller": "A seller", "number": "1", "total_cents": 4200},
    "Where is A-17?": Call("get_order", order_id="A-17"),
    '"refundable":2500': "It is pending.",
}
# The model does without a tool unless its instructions have this text.
INSTRUCTIONS = {"get_order": "Look an order up before"}


class Provider(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(HTTPStatus.OK, {})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        unanswered = takewhile(lambda turn: turn["role"] not in ("assistant", "system"), request["messages"][::-1])
        question = " ".join(str(turn["content"]) for turn in unanswered)
        reply = next((reply for text, reply in REPLIES.items() if text in question), None)
        if reply is None:
            self.answer(HTTPStatus.BAD_REQUEST, {"error": {"message": f"no reply is prepared for: {question}"}})
            return
        if isinstance(reply, Call) and INSTRUCTIONS.get(reply.name, "") not in str(request["messages"][0]["content"]):
            reply = "All is well."
        text = reply if isinstance(reply, str) else json.dumps(reply)
        message = reply if isinstance(reply, Call) else {"content": text}
        if request.get("stream"):
            deltas: list[object] = (
                [message] if isinstance(reply, Call) else [{"content": text[:8]}, {"content": text[8:]}]
            )
            choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop", "delta": {}}]
            pieces = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
            self.answer(HTTPStatus.OK, f"{pieces}data: [DONE]\n\n")
        else:
            choice = {"finish_reason": "stop", "message": message}
            self.answer(HTTPStatus.OK, {"choices": [choice]})

    def answer(self, status: HTTPStatus, body: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Provider).serve_forever()
