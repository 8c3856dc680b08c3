// What the page and `agentml dev` say to each other. `board.rs` and `action.rs` have the same types.

/**
 * @typedef {{x: number, y: number, width: number, height: number}} Rect
 * @typedef {[number, number]} Point
 * @typedef {{transition: number | null, kind: string, lines: string[], whole: string}} Label
 * @typedef {{id: string, title: string, kind: string, is_region: boolean, rect: Rect, rows: Label[]}} State
 * @typedef {{label: Label, rect: Rect, points: Point[]}} Arrow
 * @typedef {{version: number, width: number, height: number, states: State[], arrows: Arrow[], starts: Point[][],
 *   apology: string | null}} Diagram
 *
 * @typedef {{kind: "message", role: string, text: string}
 *   | {kind: "said" | "log" | "error", text: string}
 *   | {kind: "call", tool: string, args: unknown}
 *   | {kind: "result", text: string, is_error: boolean}
 *   | {kind: "approval", ask: string, by: string[]}
 *   | {kind: "event", name: string, sender: string, data: unknown}
 *   | {kind: "entered", states: string[]}
 *   | {kind: "refused", reason: string}
 *   | {kind: "ignored", name: string}
 *   | {kind: "ended", output: string}} Line
 * @typedef {{input: number, cached: number, output: number}} Usage
 * @typedef {{serial: number, title: string, is_edit: boolean, lines: Line[], states: string[], taken: number[],
 *   version: number, clock: string, usage: Usage}} Step
 *
 * @typedef {{text: string, state: number | null, transition: number | null}} PathStep
 * @typedef {{is_error: boolean, message: string, rendered: string, path: PathStep[]}} Problem
 * @typedef {{name: string, role: string, is_message: boolean, is_awaited: boolean, is_text: boolean, blank: unknown}} Choice
 * @typedef {{call: string, tool: string, args: unknown, ask: string, by: string[]}} Approval
 * @typedef {{ticket: number, name: string, args: unknown, blank: unknown, wants_line: boolean, is_held_back: boolean,
 *   fault: string | null}} Question
 * @typedef {{file: string, model: string | null, progress: string | null, problems: Problem[], version: number | null,
 *   drafts: string[], is_busy: boolean, is_paused: boolean, is_edit_waiting: boolean,
 *   has_ended: boolean, events: Choice[], approvals: Approval[],
 *   questions: Question[], next_timer: string | null}} Live
 * @typedef {{diagram: Diagram | null, kept: number, steps: Step[], live: Live}} Update
 *
 * @typedef {{messages: [string, string][], offered: string[], body: string | null, reply: string | null,
 *   error: string | null, is_private: boolean, usage: Usage}} Exchange
 * @typedef {{data: {name: string, is_private: boolean, value: unknown}[], exchanges: Exchange[]}} Details
 * @typedef {{path: string, setup: string, test: string, spans_edits: boolean}} Saved
 * @typedef {{path: string, case: string}} SavedCase
 *
 * @typedef {{action: "send", event: string, text: string}
 *   | {action: "judge", call: string, role: string, denial: string | null}
 *   | {action: "answer", ticket: number, text: string, fails: boolean}
 *   | {action: "wait", time: string | null}
 *   | {action: "go_back" | "inspect", step: number}
 *   | {action: "restart" | "go_on"}
 *   | {action: "record" | "save_case", name: string, with_private: boolean}} Action
 */

/**
 * Gives the action's value, or throws the reason for which it was refused.
 * @param {Action} action
 * @returns {Promise<unknown>}
 */
export async function act(action) {
  const headers = { "content-type": "application/json" };
  const response = await fetch("act", { method: "POST", headers, body: JSON.stringify(action) });
  if (!response.ok) throw new Error(await response.text());
  const { value, refusal } = await response.json();
  if (refusal !== undefined) throw new Error(refusal);
  return value;
}

/**
 * @param {(update: Update) => void} onUpdate
 * @param {() => void} onLoss
 */
export function follow(onUpdate, onLoss) {
  const updates = new EventSource("updates");
  updates.addEventListener("message", (event) => onUpdate(JSON.parse(event.data)));
  updates.addEventListener("error", onLoss);
}
