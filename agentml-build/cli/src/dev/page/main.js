// Passes each update on to the parts of the page, and keeps which step and which problem are chosen.

/** @import { Live, PathStep, Problem, Step, Update } from "./api.js" */
import { follow } from "./api.js";
import * as chart from "./chart.js";
import * as controls from "./controls.js";
import * as conversation from "./conversation.js";
import { byId, html, tokens } from "./dom.js";
import { inspect, listSteps } from "./inspector.js";

const status = byId("status", HTMLParagraphElement);
const problems = byId("problems", HTMLDivElement);

/** @type {Step[]} */
let steps = [];
/** @type {Step | undefined} The step that is looked at, unless the page follows the latest. */
let chosen;
/** @type {PathStep[]} */
let path = [];
let shownProblems = "";

function showChoice() {
  const step = chosen ?? steps.at(-1);
  inspect(step);
  chart.light(step, path);
}

/** @param {Step} step */
function choose(step) {
  chosen = step === steps.at(-1) ? undefined : step;
  conversation.mark(chosen?.serial);
  showChoice();
}

/**
 * @param {string} kind
 * @param {string} text
 */
function setStatus(kind, text) {
  status.className = kind;
  if (status.textContent !== text) status.textContent = text;
}

/** @param {Live} live */
function showStatus({ problems: all, progress, version, is_edit_waiting }) {
  const errors = all.filter((problem) => problem.is_error).length;
  const count = `${errors} error${errors === 1 ? "" : "s"}`;
  if (errors) setStatus("failed", version === null ? count : `${count}. The last good version is running`);
  else if (is_edit_waiting) setStatus("building", "The edit goes live when no call is under way");
  else if (progress === null) setStatus("live", "Live");
  else setStatus("building", version === null ? `${progress}. A first build takes a few minutes` : "Building");
}

/** @param {Problem[]} all */
function showProblems(all) {
  if (JSON.stringify(all) === shownProblems) return;
  shownProblems = JSON.stringify(all);
  const items = all.map((problem, position) => {
    const route = problem.path.map(({ text }) => html("li", {}, text));
    const item = html(
      "details",
      { name: "problem", class: problem.is_error ? "error" : "warning" },
      html("summary", {}, html("b", {}, problem.is_error ? "error" : "warning"), problem.message),
      route.length > 0 && html("ol", { "aria-label": "A run that breaks it" }, ...route),
      html("pre", { tabindex: 0 }, problem.rendered),
    );
    item.open = position === 0 && problem.is_error;
    return item;
  });
  const drawPath = () => {
    path = all[items.findIndex((item) => item.open)]?.path ?? [];
    showChoice();
  };
  for (const item of items) item.addEventListener("toggle", drawPath);
  problems.hidden = !all.length;
  problems.replaceChildren(...items);
  drawPath();
}

/** @param {Update} update */
function show({ diagram, kept, steps: added, live }) {
  const isFirstRun = byId("text", HTMLTextAreaElement).disabled;
  if (added.length || kept < steps.length) {
    // Going back, or doing something new, returns to the latest step.
    chosen = undefined;
    conversation.mark(undefined);
    steps = [...steps.slice(0, kept), ...added];
  }
  if (diagram) chart.draw(diagram);
  document.title = `${live.file} · agentml dev`;
  byId("file", HTMLHeadingElement).textContent = live.file;
  byId("model", HTMLParagraphElement).textContent = live.model && `Model: ${live.model}`;
  const total = (/** @type {"input" | "cached" | "output"} */ key) => steps.reduce((sum, step) => sum + step.usage[key], 0);
  byId("tokens", HTMLSpanElement).textContent = `Tokens: ${tokens({ input: total("input"), cached: total("cached"), output: total("output") })}`;
  showStatus(live);
  controls.show(live, steps.at(-1)?.clock ?? "0s");
  conversation.show(steps, kept, live, choose);
  listSteps(steps, kept, choose);
  showProblems(live.problems);
  showChoice();
  if (isFirstRun && document.activeElement === document.body) byId("text", HTMLTextAreaElement).focus();
}

byId("theme", HTMLButtonElement).addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
byId("text", HTMLTextAreaElement).disabled = true;
follow(show, () => setStatus("failed", "Disconnected. Is agentml dev still running?"));
