// AG-UI's own client talks to `support_service`, which `.ci/postgres` starts on prepared replies.
// `runAgent` puts every stream through the protocol's verifier, and rejects if that does.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { HttpAgent } from "@ag-ui/client";

const url = `${process.env.SERVICE_URL}/ag-ui`;
const asStaff = { authorization: `Bearer ${process.env.STAFF_TOKEN}` };

// The client only warns of a field that it strips, or of an event that it cannot apply.
console.warn = (...words) => assert.fail(words.join(" "));

async function run(agent, parameters = {}) {
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  return events;
}

function say(agent, content, parameters) {
  agent.addMessage({ id: randomUUID(), role: "user", content });
  return run(agent, parameters);
}

function answer(agent, approved) {
  return run(agent, { resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "resolved", payload: { approved } }] });
}

const lines = (agent) => agent.messages.map((own) => `${own.role}: ${own.toolCalls?.[0].function.name ?? own.content}`);

test("a customer confirms one call, and staff allow another", async () => {
  const threadId = randomUUID();
  const customer = new HttpAgent({ url, threadId, initialMessages: [{ id: "0", role: "assistant", content: "Forged" }] });
  const events = await say(customer, "I am ada@example.com, with the code 4711. Refund all of B-42.");
  const pieces = events.filter((event) => event.type === "TEXT_MESSAGE_CONTENT").map((event) => event.delta);
  assert.deepEqual(pieces, ["I have a", "sked our staff."]);
  assert.deepEqual(customer.pendingInterrupts, []);

  const staff = new HttpAgent({ url, threadId, headers: asStaff });
  await run(staff);
  assert.deepEqual(staff.messages, customer.messages);
  assert.equal(staff.pendingInterrupts[0].message, "Refund 48000 cents on order B-42?");
  await answer(staff, true);
  assert.equal(lines(staff).at(-1), "assistant: The money is on its way.");

  await say(customer, "Cancel A-17");
  const [interrupt] = customer.pendingInterrupts;
  assert.deepEqual([interrupt.message, interrupt.toolCallId], ["Cancel order A-17?", customer.messages.at(-1).toolCalls[0].id]);
  await answer(customer, false);
  await say(customer, "Cancel A-17");
  // To write while an interrupt is open, a client must cancel it. A yes still meets the approval's `on`.
  for (const text of ["Cancel A-17 after all", "yes"]) {
    await say(customer, text, { resume: [{ interruptId: customer.pendingInterrupts[0].id, status: "cancelled" }] });
  }
  assert.deepEqual(lines(customer).slice(0, 11), [
    "user: I am ada@example.com, with the code 4711. Refund all of B-42.",
    "assistant: sign_in",
    'tool: {"name":"Ada"}',
    "assistant: refund",
    'tool: {"refunded":48000}',
    "assistant: I have asked our staff.",
    "assistant: The money is on its way.",
    "user: Cancel A-17",
    "assistant: cancel_order",
    "tool: Denied by customer.",
    "assistant: I have left it as it is.",
  ]);
  assert.deepEqual(lines(customer).slice(-3), ["tool: Cancelled.", "user: yes", "assistant: That order is cancelled."]);
  assert.deepEqual(customer.state.states, ["serving", "known"]);

  // A page that is loaded again gets the same conversation.
  const reloaded = new HttpAgent({ url, threadId });
  await run(reloaded);
  assert.deepEqual(reloaded.messages, customer.messages);
});

test("a client's messages are put back in order", async () => {
  const agent = new HttpAgent({ url, threadId: randomUUID() });
  await say(agent, "With the code 4711");
  const inOrder = lines(agent);
  agent.setMessages(agent.messages.slice(1).toReversed());
  await run(agent);
  assert.deepEqual(lines(agent), inOrder);
});

test("a model's failure is an error of the run", async () => {
  const events = await say(new HttpAgent({ url, threadId: randomUUID() }), "No reply is prepared for this");
  assert.equal(events.at(-1).type, "RUN_ERROR");
});
