// Where the person speaks, allows and denies, gives results, moves the clock and saves a test or a case.

/** @import { Approval, Choice, Live, Question, Saved, SavedCase } from "./api.js" */
import { act } from "./api.js";
import { attempt, byId, html, submitOnEnter } from "./dom.js";

const composer = byId("composer", HTMLFormElement);
const event = byId("event", HTMLSelectElement);
const text = byId("text", HTMLTextAreaElement);
const cards = byId("cards", HTMLDivElement);
const clock = byId("clock", HTMLFormElement);
const nextTimer = byId("next-timer", HTMLButtonElement);

/** @type {Choice[]} */
let choices = [];
/** What the page last put in the field itself, which it may replace. */
let suggested = "";

/** @param {unknown} blank */
function toFillIn(blank) {
  return blank === null ? "" : JSON.stringify(blank);
}

function suggest() {
  const choice = choices.find(({ name }) => name === event.value);
  const next = !choice || choice.is_text ? "" : toFillIn(choice.blank);
  if (text.value === suggested || !text.value) text.value = next;
  suggested = next;
  text.classList.toggle("code", !choice?.is_text);
  text.placeholder = !choice ? "" : choice.is_text ? `Write as ${choice.role}` : "Its data as JSON, if it has any";
}

/** @param {Choice[]} next */
function offer(next) {
  if (JSON.stringify(next) === JSON.stringify(choices)) return;
  choices = next;
  const rank = (/** @type {Choice} */ { name, is_awaited, is_message, is_text }) =>
    is_awaited ? 1 + Number(is_text) + Number(is_message) * 2 + Number(name === event.value) * 4 : 0;
  const best = choices.toSorted((one, other) => rank(other) - rank(one))[0];
  const options = choices.map(({ name, role, is_message, is_awaited }) =>
    html("option", { value: name }, `${role}${is_message ? "" : `: ${name}`}${is_awaited ? "" : " (not awaited now)"}`),
  );
  event.replaceChildren(...options);
  event.value = best?.name ?? "";
  suggest();
}

/**
 * @param {string} kind
 * @param {string} title
 * @param {(pressed: string) => Promise<unknown>} answer
 * @param {...(Node | false | null)} parts
 */
function card(kind, title, answer, ...parts) {
  const form = html("form", { class: `card ${kind}`, "aria-label": title }, html("h3", {}, title), ...parts);
  form.append(html("p", { class: "refusal", role: "alert" }));
  form.addEventListener("submit", (submitted) => {
    submitted.preventDefault();
    void attempt(form, () => answer(submitted.submitter?.getAttribute("value") ?? ""));
  });
  return form;
}

/** @param {Approval} approval */
function approvalCard({ call, tool, args, ask, by }) {
  const role = html("select", { "aria-label": "Role" }, ...by.map((name) => html("option", { value: name }, name)));
  const reason = html("input", { "aria-label": "Reason for denying", placeholder: "Reason, if you deny it" });
  // Enter in the reason presses the first button, which must not be the one that allows.
  const buttons = [html("button", { value: "deny" }, "Deny"), html("button", { value: "allow", class: "primary" }, "Allow")];
  return card(
    "approval",
    `Approval by ${by.join(" or ")}`,
    (pressed) => act({ action: "judge", call, role: role.value, denial: pressed === "allow" ? null : reason.value }),
    html("p", {}, ask),
    html("code", {}, `${tool} ${JSON.stringify(args)}`),
    html("p", { class: "buttons" }, by.length > 1 && role, reason, ...buttons),
  );
}

/** @param {Question} question */
function questionCard({ ticket, name, args, blank, wants_line, is_held_back, fault }) {
  const field = html("textarea", { class: "code", rows: 2, "aria-label": `Result of ${name}` }, toFillIn(blank));
  submitOnEnter(field);
  return card(
    "question",
    wants_line ? "A line of input" : `Result of ${name}`,
    (pressed) => act({ action: "answer", ticket, text: field.value, fails: pressed === "fail" }),
    html("code", {}, JSON.stringify(args)),
    is_held_back && html("p", { class: "hint" }, "This call may change something, so it is made only with --live."),
    fault !== null && html("p", { class: "bad" }, fault),
    field,
    html("p", { class: "buttons" }, html("button", { value: "fail" }, "Fail with this text"), html("button", { class: "primary" }, "Give result")),
  );
}

function pauseCard() {
  const button = html("p", { class: "buttons" }, html("button", { class: "primary" }, "Go on"));
  return card("approval", "Paused", () => act({ action: "go_on" }), html("p", {}, "The agent has taken many steps by itself."), button);
}

/**
 * Leaves the cards that are still wanted as they are, with what has been typed in them.
 * @param {Map<string, () => HTMLElement>} wanted
 */
function deal(wanted) {
  const hadFocus = cards.contains(document.activeElement);
  for (const old of cards.querySelectorAll("form")) if (!wanted.delete(old.dataset.key ?? "")) old.remove();
  for (const [key, make] of wanted) cards.appendChild(make()).dataset.key = key;
  const isIdle = hadFocus ? !cards.contains(document.activeElement) : document.activeElement === text && !text.value;
  if (isIdle && (hadFocus || wanted.size)) (cards.querySelector("textarea") ?? text).focus();
}

/**
 * @param {Live} live
 * @param {string} now
 */
export function show(live, now) {
  const isOpen = live.version !== null && !live.has_ended;
  offer(live.events);
  composer.hidden = live.version !== null && !choices.length;
  for (const control of [text, event, byId("send", HTMLButtonElement), ...clock.querySelectorAll("button")]) control.disabled = !isOpen;
  /** @type {Map<string, () => HTMLElement>} */
  const wanted = new Map();
  for (const own of live.questions) wanted.set(`${live.version} ${own.ticket} ${own.fault}`, () => questionCard(own));
  for (const own of live.approvals) wanted.set(JSON.stringify(own), () => approvalCard(own));
  if (live.is_paused) wanted.set("pause", pauseCard);
  deal(wanted);
  byId("now", HTMLElement).textContent = `+${now}`;
  nextTimer.hidden = live.next_timer === null;
  nextTimer.textContent = `To next timer (${live.next_timer})`;
}

event.addEventListener("change", suggest);
submitOnEnter(text);
composer.addEventListener("submit", (submitted) => {
  submitted.preventDefault();
  const typed = text.value;
  if (!typed.trim() && choices.find(({ name }) => name === event.value)?.is_text) return;
  text.value = suggested;
  void attempt(composer, () =>
    act({ action: "send", event: event.value, text: typed }).catch((refusal) => {
      text.value = typed;
      throw refusal;
    }),
  );
});

clock.addEventListener("submit", (submitted) => {
  submitted.preventDefault();
  void attempt(clock, () => act({ action: "wait", time: byId("time", HTMLInputElement).value }));
});
nextTimer.addEventListener("click", () => attempt(clock, () => act({ action: "wait", time: null })));
byId("restart", HTMLButtonElement).addEventListener("click", () => attempt(clock, () => act({ action: "restart" })));

/**
 * Has a button open the dialog with this id, and shows what `save` makes of its form.
 * @param {string} button
 * @param {string} id
 * @param {(form: {name: string, with_private: boolean}, dialog: HTMLDialogElement) => Promise<(Node | string)[]>} save
 */
function offerSaving(button, id, save) {
  const dialog = byId(id, HTMLDialogElement);
  const result = byId(`${id}-result`, HTMLDivElement);
  byId(button, HTMLButtonElement).addEventListener("click", () => {
    result.replaceChildren();
    dialog.querySelector(".refusal")?.replaceChildren();
    dialog.showModal();
  });
  byId(`${id}-close`, HTMLButtonElement).addEventListener("click", () => dialog.close());
  byId(`${id}-form`, HTMLFormElement).addEventListener("submit", (submitted) => {
    submitted.preventDefault();
    const name = byId(`${id}-name`, HTMLInputElement).value.trim();
    const with_private = byId(`${id}-private`, HTMLInputElement).checked;
    void attempt(dialog, async () => result.replaceChildren(...(await save({ name, with_private }, dialog))));
  });
}

offerSaving("record", "recording", async (form, dialog) => {
  const saved = /** @type {Saved} */ (await act({ action: "record", ...form }));
  const copy = html("button", { type: "button" }, "Copy the test");
  copy.addEventListener("click", () => attempt(dialog, () => navigator.clipboard.writeText(saved.test)));
  return [
    html("p", { role: "status" }, "Saved ", html("code", {}, saved.path), ". Run this once in your crate:"),
    html("pre", { class: "setup" }, saved.setup),
    html("p", {}, "Then this test replays it, given a host of yours that has the same results:"),
    saved.spans_edits ? html("p", { class: "bad" }, "Some replies came before your last edit. If that changed what the model is sent, the replay fails: start again, and save once more.") : "",
    html("pre", { class: "test", tabindex: 0 }, saved.test),
    copy,
  ];
});

offerSaving("keep", "case", async (form) => {
  const saved = /** @type {SavedCase} */ (await act({ action: "save_case", ...form }));
  return [
    html("p", { role: "status" }, "Added to ", html("code", {}, saved.path), ". It expects all that has just happened, so take out what does not matter."),
    html("pre", { tabindex: 0 }, saved.case),
  ];
});
