// Making elements. Text only ever becomes a text node, so nothing that a model or a person writes is read as markup.

/**
 * @typedef {Record<string, string | number>} Attributes
 * @typedef {Node | string | false | null | undefined} Child
 */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {HTMLElement} E
 * @param {string} id
 * @param {new () => E} type
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Runs `work`, and shows why it failed in the `.refusal` of `place`.
 * @param {Element} place
 * @param {() => Promise<unknown>} work
 */
export async function attempt(place, work) {
  const show = (/** @type {string} */ text) => place.querySelector(".refusal")?.replaceChildren(text);
  show("");
  try {
    await work();
  } catch (error) {
    show(error instanceof Error ? error.message : String(error));
  }
}

/**
 * Has Enter submit a field's form, and Shift+Enter start a line.
 * @param {HTMLTextAreaElement} field
 */
export function submitOnEnter(field) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    field.form?.requestSubmit();
  });
}

/**
 * Scrolls `container` to `part`. `scrollIntoView` would scroll the whole page too.
 * @param {Element} part
 * @param {Element} container
 */
export function reveal(part, container) {
  const [own, view] = [part.getBoundingClientRect(), container.getBoundingClientRect()];
  container.scrollBy(0, Math.min(own.top - view.top, Math.max(own.bottom - view.bottom + 6, 0)));
}

/** @param {import("./api.js").Usage} usage */
export function tokens({ input, cached, output }) {
  const count = (/** @type {number} */ number) => number.toLocaleString("en");
  return `${count(input)} in${cached ? ` (${count(cached)} cached)` : ""}, ${count(output)} out`;
}
