// The list of lines. Only the rows in sight exist.

import { fill, h } from "./dom.js";
import { needsDecision } from "./rows.js";
import { dubMark, spaced, UNMET } from "./words.js";

const ROW_PX = 68; // as in list.css
const SPARE_ROWS = 6;

export function statusPill(status, label = status) {
  return h(`span.pill.${status}`, { title: status }, label);
}

export class List {
  keys = [];
  selected = null;
  #drawn = new Map();
  #canvas = h("div.rows");

  /** `rows` is the live map from key to row. */
  constructor(element, rows, onSelect) {
    Object.assign(this, { element, rows, onSelect });
    fill(element, this.#canvas);
    element.addEventListener("scroll", () => this.#drawVisible(), { passive: true });
    new ResizeObserver(() => this.#drawVisible()).observe(element);
  }

  setKeys(keys) {
    this.keys = keys;
    this.#canvas.style.height = `${keys.length * ROW_PX}px`;
    this.element.scrollTop = 0;
    this.select(this.selected);
  }

  select(key) {
    this.selected = key;
    const index = this.keys.indexOf(key);
    const { scrollTop, clientHeight } = this.element;
    if (index >= 0) {
      const lowest = (index + 1.5) * ROW_PX - clientHeight;
      this.element.scrollTop = Math.min(Math.max(scrollTop, lowest), (index - 0.5) * ROW_PX);
    }
    this.element.setAttribute("aria-activedescendant", index < 0 ? "" : `row-${index}`);
    this.redraw();
  }

  redraw() {
    this.#drawn.clear();
    fill(this.#canvas);
    this.#drawVisible();
  }

  #drawVisible() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / ROW_PX) - SPARE_ROWS);
    const end = Math.min(this.keys.length, Math.ceil((scrollTop + clientHeight) / ROW_PX) + SPARE_ROWS);
    for (const [index, element] of this.#drawn) {
      if (index >= first && index < end) continue;
      element.remove();
      this.#drawn.delete(index);
    }
    for (let index = first; index < end; index++) {
      if (!this.#drawn.has(index)) this.#drawn.set(index, this.#canvas.appendChild(this.#row(index)));
    }
  }

  #row(index) {
    const row = this.rows.get(this.keys[index]);
    const isDecided = row.findings.some((each) => each.ruling) && !row.findings.some(needsDecision);
    const attributes = {
      id: `row-${index}`,
      role: "option",
      "aria-selected": row.key === this.selected,
      "aria-posinset": index + 1,
      "aria-setsize": this.keys.length,
      onclick: () => this.onSelect(row.key),
    };
    const place = [row.character, row.time].filter(Boolean).join(" · ");
    const element = h(
      "div.row",
      attributes,
      h("div.row-head", h("b", row.id ?? "Programme"), h("span", place), statuses(row)),
      h("div.row-text", { dir: "auto" }, row.texts[0] ?? row.source_text ?? "No text"),
      h("div.row-kinds", answerTag(row), h("span", kinds(row)), isDecided && h("span.decided", "✓ decided")),
    );
    element.style.top = `${index * ROW_PX}px`;
    return element;
  }
}

function statuses({ statuses: all }) {
  const pills = all.map((status, dub) =>
    status && statusPill(status, all.length > 1 ? dubMark(dub, all.length) : status));
  return h(all.length > 1 ? "span.statuses.several" : "span.statuses", pills);
}

function answerTag({ findings }) {
  const answers = findings.map((finding) => finding.answer).filter(Boolean);
  if (answers.some((answer) => answer.is_unmet)) return h("span.tag.unmet", { title: UNMET }, "not fixed");
  return answers.length > 0 && h("span.tag", "answered");
}

/** Each kind once, as its gravest standing finding. */
function kinds({ findings }) {
  const order = ["critical", "major", "minor", "waived"];
  const toneOf = (finding) => (finding.ruling === "waive" ? "waived" : finding.severity);
  const worst = new Map();
  for (const finding of findings.toSorted((a, b) => order.indexOf(toneOf(a)) - order.indexOf(toneOf(b)))) {
    if (!worst.has(finding.kind)) worst.set(finding.kind, finding);
  }
  if (!worst.size) return "no findings";
  return [...worst.values()].map((finding) =>
    h(`span.kind.${toneOf(finding)}`, spaced(finding.kind), finding.is_new && " (new)"));
}
