// The controls above the list. They are kept in the address, so a reload or a link keeps them.

import { byId, fill, h, option } from "./dom.js";
import { dubOption } from "./forms.js";
import { matcher, STATUSES } from "./rows.js";
import { capitalised } from "./words.js";

const FIELDS = ["text", "dimension", "character", "dub", "order"];

export const inAddress = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

export function keepInAddress(values) {
  const kept = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(values)) {
    if (value) kept.set(name, value);
    else kept.delete(name);
  }
  history.replaceState(null, "", `#${kept}`);
}

export class Filters {
  #chips = {};
  #onChange;

  constructor(run, onChange) {
    this.#onChange = onChange;
    const characters = [...new Set(run.rows.map((row) => row.character).filter(Boolean))].sort();
    const count = run.dubs.length;
    const choices = {
      dimension: run.dimensions.map((name) => option(name, capitalised(name))),
      character: characters.map((name) => option(name, name)),
      dub: count > 1 ? run.dubs.map((_, dub) => dubOption(run, dub)) : [],
    };
    for (const [name, options] of Object.entries(choices)) {
      byId(name).append(...options);
      byId(name).hidden = !options.length;
    }
    for (const name of FIELDS) this.#watch(byId(name), inAddress(name));
    for (const name of [...STATUSES, "undecided"]) {
      const isOn = inAddress("show").split(".").includes(name);
      const attributes = { type: "button", "aria-pressed": isOn, onclick: () => this.flip(name) };
      const label = name === "undecided" ? "To decide" : capitalised(name);
      this.#chips[name] = h(`button.chip.${name}`, attributes, h("b"), label);
    }
    fill(byId("chips"), Object.values(this.#chips));
  }

  get value() {
    const fields = Object.fromEntries(FIELDS.map((name) => [name, byId(name).value]));
    const statuses = STATUSES.filter((name) => this.#isOn(name));
    return { ...fields, statuses, undecided: this.#isOn("undecided") };
  }

  flip(name) {
    this.#chips[name].setAttribute("aria-pressed", !this.#isOn(name));
    this.#changed();
  }

  clear() {
    for (const name of FIELDS) if (name !== "order") byId(name).value = "";
    for (const chip of Object.values(this.#chips)) chip.setAttribute("aria-pressed", false);
    this.#changed();
  }

  /** A chip counts the rows that it stands for among those that the other filters admit. */
  showCounts(rows) {
    for (const [name, chip] of Object.entries(this.#chips)) {
      const own = name === "undecided" ? { undecided: true } : { statuses: [name] };
      chip.firstChild.textContent = rows.filter(matcher({ ...this.value, ...own })).length.toLocaleString("en");
    }
  }

  #isOn(name) {
    return this.#chips[name].getAttribute("aria-pressed") === "true";
  }

  #watch(control, value) {
    control.value = value;
    if (control.selectedIndex === -1) control.selectedIndex = 0;
    // After a choice with the mouse, the keys go back to the page.
    let isPointed = false;
    control.addEventListener("pointerdown", () => (isPointed = control.matches("select")));
    control.addEventListener("blur", () => (isPointed = false));
    control.addEventListener("input", () => {
      this.#changed();
      if (isPointed) control.blur();
    });
  }

  #changed() {
    const { statuses, undecided, ...fields } = this.value;
    keepInAddress({ ...fields, show: [...statuses, ...(undecided ? ["undecided"] : [])].join(".") });
    this.#onChange();
  }
}
