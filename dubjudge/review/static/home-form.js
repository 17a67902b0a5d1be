// The form for a new audit. The server guesses at each field until she has set it herself.

import { post } from "./api.js";
import { button, fill, h, option } from "./dom.js";
import { pickFile } from "./home-files.js";

const PLAIN = ["name", "source_language", "target_language", "source_cues", "me", "video", "glossary", "previous", "fps", "start", "loudness", "profile"];
const OF_A_TRACK = ["file", "stream", "channel"];

export class OrderForm {
  #choices;
  #onClose;
  #chosen = {}; // by field; those of a track end in its number, and the source is 0
  #guesses = {};
  #tracks = []; // what the server found in each file
  #dubCount = 1;
  #painters = [];
  #suggesting = Promise.resolve();
  #trackRows = h("div", { id: "tracks" });
  #problem = h("p.problem", { role: "alert" });
  #submit = h("button.primary", { type: "submit" }, "Start the audit");
  #addDub = button("Add another dub, to compare", null, () => this.#pickTrack(this.#dubCount + 1), { class: "quiet" });

  /** `order` fills it in, and may be null. `onClose` gets the order if it was started. */
  constructor(element, choices, order, onClose) {
    this.#choices = choices;
    this.#onClose = onClose;
    if (order) this.#take(order);
    const languages = [["", "Detect it from the speech"], ...choices.languages];
    const named = (names) => names.map((name) => [name, name]);
    fill(
      element,
      h("h1", "New audit"),
      this.#trackRows,
      this.#addDub,
      h(
        "div.row",
        this.#file("text", "Text", ["text", "media"], "The dub's script or subtitles, if you have them"),
        this.#select("text_is", "It is", [["cues", "The script, as recorded"], ["subtitles", "Subtitles, for timing and gist"]], () => this.#value("text")),
      ),
      h("div.row.even", this.#select("source_language", "Source language", languages), this.#select("target_language", "Dub language", languages)),
      h(
        "div.row.even",
        this.#input("name", "Name of the run"),
        this.#file("video", "Picture", ["media"], "Only if the source has none"),
        choices.runs.length > 0 && this.#select("previous", "Earlier delivery", [["", "None"], ...named(choices.runs)]),
      ),
      h(
        "details",
        { open: order ? "" : null },
        h("summary", "More options"),
        h(
          "div.row.even",
          this.#input("fps", "Frame rate", "From the files, or 25, 29.97df…"),
          this.#input("start", "Start timecode", "From the files, or 10:00:00:00"),
          this.#select("loudness", "Loudness", [["", "Not checked"], ...named(choices.loudness)]),
          this.#file("me", "Music and effects", ["media"], "The M&E stem"),
          this.#file("source_cues", "The original's text", ["text"], "None"),
          this.#file("glossary", "Glossary", ["text"], "None"),
          this.#select("profile", "Profile", named(choices.profiles)),
        ),
      ),
      h("footer", this.#problem, button("Back to the runs", null, () => onClose(null)), this.#submit),
    );
    element.onsubmit = (event) => {
      event.preventDefault();
      this.#start();
    };
    this.#suggest();
  }

  #take(order) {
    for (const name of PLAIN) this.#chosen[name] = order[name] ?? "";
    this.#chosen.text = order.cues ?? order.subtitles ?? "";
    if (this.#chosen.text) this.#chosen.text_is = order.cues ? "cues" : "subtitles";
    this.#dubCount = order.dubs.length;
    [order.source, ...order.dubs].forEach((track, number) => {
      for (const name of OF_A_TRACK) if (track[name]) this.#chosen[`${name}.${number}`] = track[name];
    });
  }

  #value(name) {
    return this.#chosen[name] ?? this.#guesses[name]?.value ?? "";
  }

  #set(name, value) {
    this.#chosen[name] = value;
    if (name === "text") delete this.#chosen.text_is;
    this.#suggest();
  }

  get #numbers() {
    return Array.from({ length: this.#dubCount + 1 }, (_, number) => number);
  }

  #suggest() {
    this.#problem.textContent = "";
    this.#paint();
    const [source, ...dubs] = this.#numbers.map((number) => this.#chosen[`file.${number}`]);
    if (!source) return;
    const picked = { source, dubs: dubs.filter(Boolean), text: this.#chosen.text || null, chosen: this.#chosen };
    const mine = post("api/home/suggest", picked)
      .then((response) => response.json())
      .catch((error) => ({ tracks: [], guesses: {}, problem: error.message }))
      .then(({ tracks, guesses, problem = "" }) => {
        if (mine !== this.#suggesting) return;
        [this.#tracks, this.#guesses] = [tracks, guesses];
        if (!this.#choices.runs.includes(guesses.previous?.value)) delete guesses.previous;
        this.#problem.textContent = problem;
        this.#paint();
      });
    this.#suggesting = mine;
  }

  async #start() {
    this.#submit.disabled = true;
    await this.#suggesting;
    const given = (name) => this.#value(name).trim() && this.#value(name);
    const fields = (names, suffix = "") => Object.fromEntries(names.map((name) => [name, given(name + suffix)]).filter(([, value]) => value));
    const [source, ...dubs] = this.#numbers.map((number) => fields(OF_A_TRACK, `.${number}`));
    const order = { ...fields(PLAIN), name: this.#value("name").trim(), source, dubs };
    if (given("text")) order[given("text_is") || "cues"] = given("text");
    try {
      if (!source.file || !dubs[0].file) throw new Error("Choose a source and a dub.");
      this.#problem.textContent = "";
      await post("api/home/start", order);
      await this.#onClose(order);
    } catch (error) {
      this.#problem.textContent = error.message;
    }
    this.#submit.disabled = false;
  }

  // Controls are made once and then repainted, so that a guess never takes the focus from her.

  #paint() {
    const rows = this.#trackRows;
    while (rows.children.length <= this.#dubCount) rows.append(this.#trackRow(rows.children.length));
    [...rows.children].forEach((row, number) => (row.hidden = number > this.#dubCount));
    this.#addDub.hidden = !this.#value("file.1") || this.#dubCount >= this.#choices.max_dubs;
    this.#painters.forEach((paint) => paint());
  }

  #trackRow(number) {
    const streams = () => this.#tracks.find(({ name }) => name === this.#value(`file.${number}`))?.streams ?? [];
    const channels = () => streams()[(this.#value(`stream.${number}`) || 1) - 1]?.channels ?? [];
    const channelOptions = () => [
      ["", "Find the dialogue"],
      ...channels().map((name, index) => [`${index + 1}`, name ? `${index + 1}: ${name}` : `${index + 1}`]),
      ["mix", "All, mixed"],
    ];
    const label = ["Source", "Dub"][number] ?? `Dub ${number}`;
    const hint = number ? "The dubbed track or video" : "The original's track or video";
    return h(
      "div.row",
      { role: "group", "aria-label": label },
      this.#fileField(`file.${number}`, label, hint, () => this.#pickTrack(number), number > 1 && (() => this.#removeDub(number))),
      this.#select(`stream.${number}`, "Stream", () => streams().map((stream) => [stream.number, stream.label]), () => streams().length > 1),
      this.#select(`channel.${number}`, "Channel", channelOptions, () => channels().length > 1),
    );
  }

  #pickTrack(number) {
    const title = number ? "Choose the dub" : "Choose the source";
    pickFile({ title, root: this.#choices.folder, kinds: ["media"], takesFolder: true }, (name) => {
      if (number > 1) this.#chosen["file.1"] = this.#value("file.1");
      this.#dubCount = Math.max(this.#dubCount, number);
      for (const field of OF_A_TRACK) delete this.#chosen[`${field}.${number}`];
      this.#set(`file.${number}`, name);
    });
  }

  #removeDub(number) {
    for (const later of this.#numbers.slice(number)) {
      for (const field of OF_A_TRACK) this.#chosen[`${field}.${later}`] = this.#chosen[`${field}.${later + 1}`];
    }
    this.#dubCount -= 1;
    this.#suggest();
  }

  #field(name, label, control, paint, isShown = () => true) {
    const why = h("small");
    const labelled = control.matches("div") ? control.firstChild : control;
    labelled.id = `order-${name}`;
    const field = h("div.field", h("label", { for: labelled.id }, h("span", label)), control, why);
    this.#painters.push(() => {
      field.hidden = !isShown();
      why.textContent = this.#chosen[name] === undefined ? (this.#guesses[name]?.why ?? "") : "";
      paint(this.#value(name));
    });
    return field;
  }

  #input(name, label, placeholder = null) {
    const input = h("input", { placeholder, autocomplete: "off", oninput: () => (this.#chosen[name] = input.value) });
    return this.#field(name, label, input, (value) => input.value === value || (input.value = value));
  }

  /** `options` are pairs of a value and its label, or a function that gives them. */
  #select(name, label, options, isShown) {
    const select = h("select", { onchange: () => this.#set(name, select.value) });
    let shown;
    const paint = (value) => {
      const now = Array.isArray(options) ? options : options();
      if (shown !== JSON.stringify(now)) fill(select, now.map((pair) => option(...pair)));
      shown = JSON.stringify(now);
      select.value = value || now[0]?.[0];
    };
    return this.#field(name, label, select, paint, isShown);
  }

  #file(name, label, kinds, hint) {
    const pick = () => pickFile({ title: label, root: this.#choices.folder, kinds }, (file) => this.#set(name, file));
    return this.#fileField(name, label, hint, pick, () => this.#set(name, ""));
  }

  #fileField(name, label, hint, onPick, onClear) {
    const choose = button("", null, onPick);
    const clear = onClear && button("×", null, onClear, { "aria-label": `Leave out: ${label}` });
    return this.#field(name, label, h("div.file", choose, clear), (value) => {
      choose.textContent = value || hint;
      choose.title = value;
      choose.classList.toggle("unset", !value);
      if (clear) clear.hidden = !value;
    });
  }
}
