// The list of steps, and the inside of the chosen one.

/** @import { Details, Exchange, Line, Step } from "./api.js" */
import { act } from "./api.js";
import { drawLine } from "./conversation.js";
import { attempt, byId, html, reveal, tokens } from "./dom.js";

const list = byId("steps", HTMLOListElement);
const details = byId("details", HTMLDivElement);

/** @type {Step[]} */
let steps = [];
/** @type {(step: Step) => void} */
let choose = () => {};
/** @type {Step | undefined} */
let shown;
let wasLatest = true;

/** @param {Line} line */
function isRefusal(line) {
  return line.kind === "refused" || line.kind === "error" || (line.kind === "result" && line.is_error);
}

/**
 * @param {Step[]} all
 * @param {number} kept How many of them are listed already.
 * @param {(step: Step) => void} onChoice
 */
export function listSteps(all, kept, onChoice) {
  [steps, choose] = [all, onChoice];
  while (list.children.length > kept) list.lastElementChild?.remove();
  for (const step of steps.slice(kept)) {
    const spent = step.usage.input + step.usage.output;
    const item = html(
      "li",
      { id: `step-${step.serial}`, role: "option", "aria-selected": "false" },
      html("span", { class: "number" }, String(list.children.length + 1)),
      html("code", {}, step.title),
      step.lines.some(isRefusal) && html("span", { class: "flag" }, "refusal"),
      spent > 0 && html("span", { class: "spent" }, `${spent.toLocaleString("en")} tokens`),
    );
    item.addEventListener("click", () => choose(step));
    list.append(item);
  }
}

/** @param {Exchange} exchange */
function drawExchange({ messages, offered, body, reply, error, is_private, usage }) {
  const turns = messages.filter(([, text]) => text).map(([role, text]) => html("div", { class: "turn" }, html("b", {}, role), html("pre", {}, text)));
  return [
    html("h4", {}, "The model's reply", html("span", {}, tokens(usage))),
    is_private ? html("p", { class: "private" }, "private") : html("pre", { class: error === null ? "reply" : "reply bad" }, reply ?? error),
    html("h4", {}, "What it was sent"),
    html("p", { class: "hint" }, `On offer: ${offered.join(", ") || "nothing"}`),
    ...turns,
    body !== null && html("details", {}, html("summary", {}, "The body of the HTTP request"), html("pre", { class: "body" }, body)),
  ];
}

/** @param {Details["data"]} data */
function drawData(data) {
  const entries = data.flatMap(({ name, is_private, value }) => [
    html("dt", {}, name),
    html("dd", {}, is_private ? html("span", { class: "private" }, "private") : JSON.stringify(value, null, 1)),
  ]);
  return data.length ? [html("h4", {}, "Data"), html("dl", {}, ...entries)] : [];
}

/** @param {Step | undefined} step */
export function inspect(step) {
  const isLatest = step === steps.at(-1);
  if (step === shown && isLatest === wasLatest) return;
  [shown, wasLatest] = [step, isLatest];
  list.querySelector('[aria-selected="true"]')?.setAttribute("aria-selected", "false");
  if (!step) return details.replaceChildren();
  const item = document.getElementById(`step-${step.serial}`);
  item?.setAttribute("aria-selected", "true");
  if (item) reveal(item, list);
  list.setAttribute("aria-activedescendant", `step-${step.serial}`);

  const back = html("button", { type: "button" }, "Go back to here");
  back.addEventListener("click", () => attempt(details, () => act({ action: "go_back", step: step.serial }).then(() => list.focus())));
  const refusals = step.lines.filter(isRefusal);
  const inside = html("div", {});
  details.replaceChildren(
    html("h3", {}, `Step ${steps.indexOf(step) + 1}`, html("code", {}, step.title), !isLatest && back),
    html("p", { class: "refusal", role: "alert" }),
    html("p", { class: "states" }, ...step.states.map((state) => html("code", {}, state))),
    ...(refusals.length ? [html("h4", {}, "Refusals"), ...refusals.map(drawLine)] : []),
    inside,
  );
  void attempt(details, async () => {
    const found = await act({ action: "inspect", step: step.serial }).catch((refusal) => {
      if (step === shown) throw refusal;
    });
    if (step !== shown) return;
    const { data, exchanges } = /** @type {Details} */ (found);
    inside.append(...drawData(data), ...exchanges.flatMap(drawExchange).filter((part) => part !== false));
  });
}

list.addEventListener("keydown", (event) => {
  const at = shown ? steps.indexOf(shown) : 0;
  /** @type {Record<string, number>} */
  const moves = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: steps.length - 1 };
  const position = moves[event.key];
  if (position === undefined) return;
  event.preventDefault();
  const step = steps[position];
  if (step) choose(step);
});
