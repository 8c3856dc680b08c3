"""An MCP server on standard input and output. Each parcel that it ships is a line in shipped.txt."""

import json
import os
import sys
from pathlib import Path
from typing import Any

ITEM = {"type": "object", "required": ["item"], "properties": {"item": {"type": "string"}}}
PAGES: dict[str | None, dict[str, object]] = {
    None: {"tools": [{"name": "stock", "description": "Count an item", "inputSchema": ITEM}], "nextCursor": "2"},
    "2": {"tools": [{"name": "ship", "description": "Ship an item", "inputSchema": ITEM, "title": "Ship"}]},
}


def answer(method: str, params: dict[str, Any]) -> object:
    if method == "initialize":
        about = {"name": "warehouse", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return PAGES[params.get("cursor")]
    if params["name"] == "ship":
        with Path("shipped.txt").open("a") as shipped:
            print(params["arguments"]["item"], file=shipped)
    text = "Shipped." if params["name"] == "ship" else f"7 in {os.environ.get('DEPOT', 'no depot')}"
    return {"content": [{"type": "text", "text": text}]}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        try:
            outcome = {"result": answer(request["method"], request.get("params", {}))}
        except OSError as error:
            outcome = {"error": {"code": -32603, "message": str(error)}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
