"""The airline agent on Pydantic AI. `src/job.rs` describes its input and output."""

import asyncio
import json
import sys
import time

# The lint runs without these packages.
import pydantic_ai  # type: ignore[import-not-found, unused-ignore]
from pydantic_ai.models.openai import OpenAIChatModel  # type: ignore[import-not-found, unused-ignore]
from pydantic_ai.providers.openai import OpenAIProvider  # type: ignore[import-not-found, unused-ignore]


async def main() -> None:
    pydantic_ai.BANNER_ENABLED = False
    job = json.loads(sys.stdin.readline())
    results: list[str] = job["results"]
    tool_calls = 0

    # Pydantic AI would run a plain function on another thread.
    async def recorded(**_: object) -> str:
        nonlocal tool_calls
        tool_calls += 1
        return results[tool_calls - 1]

    tools = [
        pydantic_ai.Tool.from_schema(recorded, tool["name"], tool["description"], tool["parameters"])
        for tool in job["tools"]
    ]
    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=job["base_url"], api_key="none"))
    agent = pydantic_ai.Agent(model, instructions=job["system"], tools=tools)

    for _ in sys.stdin:
        tool_calls = 0
        start = time.process_time()
        for messages in job["conversations"]:
            history = None
            for text in messages:
                history = (await agent.run(text, message_history=history)).all_messages()
        print(json.dumps({"cpu_seconds": time.process_time() - start, "tool_calls": tool_calls}), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
