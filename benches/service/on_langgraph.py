"""The order desk on LangGraph, with its Postgres checkpointer. `job.rs` describes its input and output."""

import asyncio
import json
import sys
import time

# The lint runs without these packages.
from langchain_core.messages import SystemMessage  # type: ignore[import-not-found, unused-ignore]
from langchain_openai import ChatOpenAI  # type: ignore[import-not-found, unused-ignore]
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver  # type: ignore[import-not-found, unused-ignore]
from langgraph.graph import START, MessagesState, StateGraph  # type: ignore[import-not-found, unused-ignore]
from langgraph.prebuilt import ToolNode, tools_condition  # type: ignore[import-not-found, unused-ignore]
from psycopg.rows import dict_row  # type: ignore[import-not-found, unused-ignore]
from psycopg_pool import AsyncConnectionPool  # type: ignore[import-not-found, unused-ignore]


async def get_order(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} was delivered on Tuesday, and 4800 cents of it can be refunded."


async def main(database: str, model_url: str) -> None:
    model = ChatOpenAI(model="bench", base_url=model_url, api_key="none").bind_tools([get_order])
    instructions = SystemMessage("Help the customer with their orders.")

    async def ask(state: MessagesState) -> dict[str, list[object]]:
        return {"messages": [await model.ainvoke([instructions, *state["messages"]])]}

    graph = StateGraph(MessagesState).add_node("model", ask).add_node("tools", ToolNode([get_order]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")

    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(database, min_size=10, kwargs=settings, timeout=600, open=False) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        agent = graph.compile(checkpointer=saver)

        async def converse(conversation: str, start: float, messages: list[str]) -> list[float]:
            await asyncio.sleep(start)
            seconds = []
            for text in messages:
                began = time.perf_counter()
                state = await agent.ainvoke(
                    {"messages": [("user", text)]}, {"configurable": {"thread_id": conversation}}
                )
                seconds.append(time.perf_counter() - began)
                assert [message.type for message in state["messages"][-4:]] == ["human", "ai", "tool", "ai"]
            return seconds

        print("[]", flush=True)
        for line in sys.stdin:
            times = await asyncio.gather(*(converse(*script) for script in json.loads(line)))
            print(json.dumps([seconds for turns in times for seconds in turns]), flush=True)


asyncio.run(main(*sys.argv[1:]))
