// The charts in ../charts as XState actors. Each line of input asks for a round's nanoseconds per event.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { assign, createActor, createMachine } from "xstate";

const EVENTS_PER_ROUND = 2048;
const CHECKED_AFTER = 1027;

/** @typedef {{config: object, events: object[], value: unknown, context: object}} Race */

/** @returns {Race} */
function flat() {
  const ring = Array.from({ length: 8 }, (_, n) => [`s${n}`, { on: { next: `s${(n + 1) % 8}` } }]);
  const config = { initial: "s0", states: Object.fromEntries(ring) };
  return { config, events: [{ type: "next" }], value: "s3", context: {} };
}

/** @returns {Race} */
function deep() {
  /** @type {(id: string, rest: object) => object} */
  const counted = (id, rest) => ({
    id,
    entry: assign({ entries: ({ context }) => context.entries + 1 }),
    exit: assign({ exits: ({ context }) => context.exits + 1 }),
    ...rest,
  });
  /** @type {(ids: string[], next: string) => object} */
  const chain = ([id, ...below], next) => ({
    [id]: counted(id, below.length ? { initial: below[0], states: chain(below, next) } : { on: { next } }),
  });
  const a2 = counted("a2", {
    initial: "ax3",
    states: { ...chain(["ax3", "ax4"], "#ay4"), ...chain(["ay3", "ay4"], "#ax4") },
  });
  const hist = { id: "hist", type: "history", history: "deep", target: "#ax4" };
  const a = {
    initial: "a1",
    states: {
      a1: counted("a1", { initial: "a2", on: { pause: "paused" }, states: { a2, hist } }),
      paused: counted("paused", { on: { resume: "#hist" } }),
    },
  };
  const b = {
    initial: "bx1",
    states: { ...chain(["bx1", "bx2", "bx3", "bx4"], "#by4"), ...chain(["by1", "by2", "by3", "by4"], "#bx4") },
  };
  return {
    config: { type: "parallel", context: { entries: 0, exits: 0 }, states: { a, b } },
    events: ["next", "pause", "next", "resume"].map((type) => ({ type })),
    value: { a: "paused", b: { bx1: { bx2: { bx3: "bx4" } } } },
    context: { entries: 3859, exits: 3854 },
  };
}

/** @returns {Race} */
function guarded() {
  /** @type {(target: string, points: number, allows: (event: any) => boolean) => object} */
  const to = (target, points, allows) => ({
    target,
    guard: ({ event }) => allows(event),
    actions: assign(({ context, event }) => ({ count: context.count + points, last: event.note })),
  });
  const pay = [
    to(".high", 3, (it) => it.amount > 1000 && it.note !== ""),
    to(".mid", 2, (it) => it.amount > 500),
    to(".low", 1, (it) => it.amount >= 0),
  ];
  let x = 1;
  const events = Array.from({ length: 1024 }, (_, n) => {
    x = (x * 48271) % 2147483647;
    return { type: "pay", amount: x % 1500, note: `invoice note ${n}` };
  });
  return {
    config: { initial: "low", context: { count: 0, last: "" }, on: { pay }, states: { low: {}, mid: {}, high: {} } },
    events,
    value: undefined,
    context: { count: 2049, last: "invoice note 2" },
  };
}

const { config, events, value, context } = { flat, deep, guarded }[process.argv[2]]();

/** @type {(actor: any, count: number) => any} */
function send(actor, count) {
  for (let n = 0; n < count; n++) actor.send(events[n % events.length]);
  return actor;
}

const start = () => createActor(createMachine(config)).start();
const checked = send(start(), CHECKED_AFTER).getSnapshot();
assert.deepEqual(checked.context, context);
if (value) assert.deepEqual(checked.value, value);

const actor = send(start(), 10 * EVENTS_PER_ROUND);
for await (const _ of createInterface({ input: process.stdin })) {
  const started = process.hrtime.bigint();
  send(actor, EVENTS_PER_ROUND);
  console.log(Number(process.hrtime.bigint() - started) / EVENTS_PER_ROUND);
}
