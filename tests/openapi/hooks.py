"""Has Schemathesis use conversations that exist. `support_service` refuses nearly every id that it would make up."""

import os
import urllib.request
import uuid
import zlib

import schemathesis

IDS = [str(uuid.uuid4()) for _ in range(40)]
for conversation in IDS:
    urllib.request.urlopen(urllib.request.Request(f"{os.environ['SERVICE_URL']}/conversations/{conversation}", method="PUT"))


def real(made_up: object) -> object:
    """One id in five stays as it was made up."""
    choice = zlib.crc32(ascii(made_up).encode()) % 50
    return IDS[choice] if choice < len(IDS) else made_up


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict[str, object]) -> None:
    if "id" in case.path_parameters:
        case.path_parameters["id"] = real(case.path_parameters["id"])
    if isinstance(case.body, dict) and "threadId" in case.body:
        case.body["threadId"] = real(case.body["threadId"])
