// What has been said and done.

/** @import { Line, Live, Step } from "./api.js" */
import { byId, html, reveal } from "./dom.js";

const scroller = byId("scroller", HTMLDivElement);
const lines = byId("lines", HTMLDivElement);
const drafts = byId("drafts", HTMLDivElement);

/** Whether new lines are scrolled to. Only scrolling up ends that, and not a card that takes some of the room. */
let isFollowing = true;
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  isFollowing = scrollHeight - scrollTop - clientHeight < 24 || (isFollowing && scrollTop >= lastTop);
  lastTop = scrollTop;
});
new ResizeObserver(keepToEnd).observe(scroller);

/**
 * @param {string} kind
 * @param {string} speaker
 * @param {string} text
 */
function bubble(kind, speaker, text) {
  return html("div", { class: `bubble ${kind}` }, html("b", {}, speaker), html("p", {}, text));
}

/**
 * @param {string} kind
 * @param {string} label
 * @param {string} text
 */
function aside(kind, label, text) {
  return html("div", { class: `aside ${kind}` }, html("b", {}, label), " ", html("span", {}, text));
}

/** @param {Line} line */
export function drawLine(line) {
  switch (line.kind) {
    case "message":
      return bubble("person", line.role, line.text);
    case "said":
      return bubble("agent", "agent", line.text);
    case "call":
      return aside("tool", line.tool, JSON.stringify(line.args));
    case "result":
      return aside(line.is_error ? "bad" : "result", "↳", line.text);
    case "approval":
      return aside("timer", `asks ${line.by.join(" or ")}`, line.ask);
    case "event":
      return aside(line.sender === "model" ? "model" : "person", line.name, line.data === null ? "" : JSON.stringify(line.data));
    case "entered":
      return aside("chart", "entered", line.states.join(", "));
    case "log":
      return aside("chart", "log", line.text);
    case "refused":
      return aside("bad", "reply sent back", line.reason);
    case "error":
      return aside("bad", "error", line.text);
    case "ignored":
      return aside("timer", "ignored", `no active state takes ${line.name}`);
    case "ended":
      return aside("ended", "ended", line.output);
  }
}

/**
 * @param {Step[]} steps
 * @param {number} kept How many of them are drawn already.
 * @param {Live} live
 * @param {(step: Step) => void} choose
 */
export function show(steps, kept, live, choose) {
  while (lines.children.length > kept) lines.lastElementChild?.remove();
  for (const step of steps.slice(kept)) {
    const note = step.is_edit && html("p", { class: "note" }, "The edit is live.");
    const group = html("div", { class: "step", "data-serial": step.serial }, note, ...step.lines.map(drawLine));
    group.addEventListener("click", () => choose(step));
    lines.append(group);
  }
  const waiting = live.is_busy && !live.is_paused && !live.drafts.length ? [html("div", { class: "thinking" }, "● ● ●")] : [];
  drafts.replaceChildren(...live.drafts.map((text) => bubble("agent draft", "agent", text)), ...waiting);
  keepToEnd();
}

function keepToEnd() {
  if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
}

/** @param {number | undefined} serial That of the chosen step, unless the page follows the latest. */
export function mark(serial) {
  lines.querySelector(".chosen")?.classList.remove("chosen");
  const chosen = lines.querySelector(`[data-serial="${serial}"]`);
  chosen?.classList.add("chosen");
  if (chosen) reveal(chosen, scroller);
}
