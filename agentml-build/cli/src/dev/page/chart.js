// The picture of the chart: drawing it, lighting it, and moving about in it.

/** @import { Arrow, Diagram, Label, PathStep, Point, Rect, State, Step } from "./api.js" */
import { byId, html, svg } from "./dom.js";

// `diagram.rs` has sized the boxes by these.
const TITLE_HEIGHT = 34;
const ROW_HEIGHT = 18;
const PADDING = 12;
/** A large chart opens at this scale, at which it can still be read, and scrolls. */
const READABLE = 0.7;
const LARGEST_FIT = 1.25;

const canvas = byId("canvas", HTMLDivElement);
/** @type {Diagram | undefined} */
let diagram;
/** @type {number | "fit" | "readable"} */
let zoom = "readable";
/** What was last scrolled to, so that the person's own scrolling is left alone until that changes. */
let followed = "";

/** @param {Point[]} points */
function curve(points) {
  const pieces = points.map(([x, y], position) => {
    const before = points[position - 1];
    if (!before) return `M${x},${y}`;
    const middle = (before[1] + y) / 2;
    return `C${before[0]},${middle} ${x},${middle} ${x},${y}`;
  });
  return pieces.join(" ");
}

/**
 * A line with a head. The head is a shape of its own, since a marker would not take the line's colour everywhere.
 * @param {Point[]} points
 */
function line(points) {
  const [before, end] = points.slice(-2);
  if (!before || !end) return [];
  const [across, down] = [end[0] - before[0], end[1] - before[1]];
  const angle = Math.abs(down) < 1 ? (across < 0 ? 90 : -90) : down < 0 ? 180 : 0;
  const transform = `translate(${end[0]} ${end[1]}) rotate(${angle})`;
  return [svg("path", { class: "line", d: curve(points) }), svg("path", { class: "head", d: "M0,0 L-4,-7 L4,-7 Z", transform })];
}

/**
 * @param {Label} label
 * @param {number} x
 * @param {number} y
 */
function words(label, x, y) {
  const lines = label.lines.map((text, row) =>
    svg("text", { class: row ? "guard" : "name", x: x + PADDING + 11, y: y + 13 + row * ROW_HEIGHT }, text),
  );
  return [svg("title", {}, label.whole), svg("circle", { class: "dot", cx: x + PADDING + 2, cy: y + 9, r: 3 }), ...lines];
}

/**
 * @param {State} state
 * @param {number} position
 */
function box({ id, title, kind, is_region, rect, rows }, position) {
  const inner = { x: rect.x + 3, y: rect.y + 3, width: rect.width - 6, height: rect.height - 6 };
  const isCentred = !rows.length && (kind === "atomic" || kind === "final");
  const x = isCentred ? rect.x + rect.width / 2 : rect.x + PADDING;
  let y = rect.y + TITLE_HEIGHT - 2;
  const drawnRows = rows.map((label) => {
    const height = label.lines.length * ROW_HEIGHT;
    const back = svg("rect", { class: "back", x: rect.x + 5, y, width: rect.width - 10, height, rx: 5 });
    const row = svg("g", { class: `row ${label.kind}`, "data-transition": label.transition ?? "" }, back, ...words(label, rect.x, y));
    y += height;
    return row;
  });
  return svg(
    "g",
    { class: `state ${kind}${is_region ? " region" : ""}`, "data-state": position, "data-id": id },
    svg("rect", { class: "back", ...rect, rx: 10 }),
    kind === "final" && svg("rect", { class: "ring", ...inner, rx: 7 }),
    svg("text", { class: "title", x, y: rect.y + 21.5, "text-anchor": isCentred ? "middle" : "start" }, title),
    ...drawnRows,
  );
}

/** @param {Arrow} arrow */
function marks({ label }) {
  return { class: `arrow ${label.kind}`, "data-transition": label.transition ?? "" };
}

/** @param {Diagram} next */
export function draw(next) {
  [diagram, followed] = [next, ""];
  if (next.apology) return canvas.replaceChildren(html("p", { class: "empty" }, next.apology));
  const starts = next.starts.map((points) =>
    svg("g", { class: "start" }, svg("circle", { cx: points[0]?.[0] ?? 0, cy: points[0]?.[1] ?? 0, r: 3.5 }), ...line(points)),
  );
  // All lines go under all labels.
  const lines = next.arrows.map((arrow) => svg("g", marks(arrow), ...line(arrow.points)));
  const labels = next.arrows.map((arrow) =>
    svg("g", marks(arrow), svg("rect", { class: "back", ...arrow.rect, rx: 12 }), ...words(arrow.label, arrow.rect.x, arrow.rect.y + 3)),
  );
  const boxes = next.states.map(box).slice(1);
  const viewBox = `-12 -12 ${next.width + 24} ${next.height + 24}`;
  canvas.replaceChildren(svg("svg", { viewBox, role: "img" }, ...boxes, ...starts, ...lines, ...labels, svg("g", { class: "badges" })));
  resize();
}

/**
 * Lights the states of a step and the transitions that led there, or else draws the path of a broken policy.
 * @param {Step | undefined} step
 * @param {PathStep[]} path
 */
export function light(step, path) {
  const active = path.length ? [] : (step?.states ?? []);
  const taken = !path.length && step?.version === diagram?.version ? (step?.taken ?? []) : [];
  for (const part of canvas.querySelectorAll("[data-state], [data-transition]")) {
    if (!(part instanceof SVGElement)) continue;
    const { id, state, transition } = part.dataset;
    part.classList.toggle("active", id !== undefined && active.includes(id));
    part.classList.toggle("taken", taken.some((own) => String(own) === transition));
    part.classList.toggle("faulty", path.some((own) => String(own.state) === state || String(own.transition) === transition));
  }
  const drawing = canvas.querySelector("svg");
  drawing?.setAttribute("aria-label", `The chart. Active states: ${active.join(", ") || "none"}`);
  canvas.querySelector(".badges")?.replaceChildren(...badges(path));

  const wanted = JSON.stringify([active, path]);
  if (wanted === followed) return;
  followed = wanted;
  centre([...canvas.querySelectorAll(path.length ? ".badges > *" : ".active.atomic, .active.final")]);
}

/**
 * Scrolls to the middle of these parts, or to the last of them if they are too far apart.
 * @param {Element[]} parts
 */
function centre(parts) {
  const [view, all] = [canvas.getBoundingClientRect(), parts.map((part) => part.getBoundingClientRect())];
  /**
   * @param {"left" | "top"} low
   * @param {"right" | "bottom"} high
   */
  const distance = (low, high) => {
    const [start, end] = [Math.min(...all.map((own) => own[low])), Math.max(...all.map((own) => own[high]))];
    const middle = end - start <= view[high] - view[low] ? (start + end) / 2 : (all.at(-1)?.[low] ?? 0);
    return middle - (view[low] + view[high]) / 2;
  };
  if (all.length) canvas.scrollBy(distance("left", "right"), distance("top", "bottom"));
}

/**
 * A number on each part of the chart that the path passes.
 * @param {PathStep[]} path
 */
function badges(path) {
  /** @type {Map<Element, number>} */
  const counts = new Map();
  return path.flatMap(({ state, transition }, position) => {
    const back = canvas.querySelector(`[data-state="${state}"] > .back, [data-transition="${transition}"] > .back`);
    if (!(back instanceof SVGRectElement)) return [];
    const earlier = counts.get(back) ?? 0;
    counts.set(back, earlier + 1);
    /** @type {Rect} */
    const { x, y, width, height } = back.getBBox();
    const [cx, cy] = [x + width + 2 + earlier * 20, y + Math.min(height / 2, 12)];
    return [svg("g", {}, svg("circle", { cx, cy, r: 9 }), svg("text", { x: cx, y: cy + 4 }, String(position + 1)))];
  });
}

function scale() {
  if (typeof zoom === "number" || !diagram) return Number(zoom) || 1;
  const fit = Math.min((canvas.clientWidth - 16) / (diagram.width + 24), (canvas.clientHeight - 16) / (diagram.height + 24));
  return Math.min(Math.max(fit, zoom === "readable" ? READABLE : 0.02), LARGEST_FIT);
}

function resize() {
  if (!diagram) return;
  const drawing = canvas.querySelector("svg");
  drawing?.setAttribute("width", String((diagram.width + 24) * scale()));
  drawing?.setAttribute("height", String((diagram.height + 24) * scale()));
}

/** @param {typeof zoom} next */
function zoomTo(next) {
  const { scrollLeft, scrollTop, clientWidth, clientHeight } = canvas;
  const before = scale();
  zoom = typeof next === "number" ? Math.min(Math.max(next, 0.05), 3) : next;
  resize();
  const growth = scale() / before;
  canvas.scrollTo((scrollLeft + clientWidth / 2) * growth - clientWidth / 2, (scrollTop + clientHeight / 2) * growth - clientHeight / 2);
}

/** @type {Record<string, () => void>} */
const ZOOMS = { "+": () => zoomTo(scale() * 1.25), "-": () => zoomTo(scale() / 1.25), 0: () => zoomTo("fit") };
for (const [id, key] of /** @type {const} */ ([["zoom-in", "+"], ["zoom-out", "-"], ["zoom-fit", "0"]])) {
  byId(id, HTMLButtonElement).addEventListener("click", () => ZOOMS[key]?.());
}
canvas.addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey) ZOOMS[event.key === "=" ? "+" : event.key]?.();
});
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoomTo(scale() * Math.exp(-event.deltaY / 300));
});
canvas.addEventListener("pointermove", (event) => {
  if (event.buttons === 1 && event.pointerType === "mouse") canvas.scrollBy(-event.movementX, -event.movementY);
});
const wide = byId("wide", HTMLButtonElement);
wide.addEventListener("click", () => {
  wide.ariaPressed = String(wide.ariaPressed !== "true");
  resize();
  centre([...canvas.querySelectorAll(".active.atomic, .active.final")]);
});
new ResizeObserver(resize).observe(canvas);
