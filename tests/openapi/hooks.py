"""Has Schemathesis use conversations that exist. `support_service` refuses nearly every id that it would make up."""

import json
import os
import uuid
import zlib
from typing import Any
from urllib.request import Request, urlopen

import schemathesis


def start(message: str) -> str:
    conversation = str(uuid.uuid4())
    run = {"threadId": conversation, "runId": "1", "messages": [{"id": "1", "role": "user", "content": message}]}
    headers = {"content-type": "application/json"}
    urlopen(Request(f"{os.environ['SERVICE_URL']}/ag-ui", json.dumps(run).encode(), headers)).read()
    return conversation


WAITING = [start("With the code 4711") for _ in range(20)]
ENDED = [start("A person, please") for _ in range(4)]


def real(made_up: Any, ids: list[str]) -> Any:
    """One id in five stays as it was made up."""
    choice = zlib.crc32(ascii(made_up).encode())
    return ids[choice // 5 % len(ids)] if choice % 5 else made_up


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: "schemathesis.Case[Any]", kwargs: dict[str, object]) -> None:
    # It reads a stream to its end, and only an ended conversation's has one.
    ids = ENDED if case.path.endswith("/updates") else WAITING + ENDED
    if "id" in case.path_parameters:
        case.path_parameters["id"] = real(case.path_parameters["id"], ids)
    if isinstance(case.body, dict) and "threadId" in case.body:
        case.body["threadId"] = real(case.body["threadId"], ids)
