// Blind labelling. This page asks only for /api/blind/, so it has nothing to give away.

import { get } from "./api.js";
import { Deck } from "./deck.js";
import { button, byId, fill, h } from "./dom.js";
import { bindKeys } from "./keys.js";
import { recall, remember } from "./memory.js";
import { clearNotice, notify } from "./notices.js";
import { Outbox } from "./outbox.js";
import { capitalised } from "./words.js";

const CHOICES = { a: "A", t: "tie", b: "B" };
const SIDES = { reference: "Reference", a: "A", b: "B" };

const deck = new Deck(byId("deck"), ["loop", "match", "spectrogram"]);
const outbox = new Outbox("blind", async () => listener && (await showNext()));
let listener = null;
let questions = []; // [name, wording]
let ballot = null; // { pair, winners, at }, and null while an answer is on its way
let previous = null;

function showOnly(id) {
  for (const each of ["sign-in", "ballot", "finished"]) byId(each).hidden = each !== id;
}

async function showNext() {
  let next;
  try {
    next = await get("/api/blind/next", { listener });
  } catch (error) {
    notify("server", "fail", error.message, button("Try again", null, showNext));
    return;
  }
  clearNotice("server");
  const { voted, skipped, total } = next.progress;
  byId("progress").textContent = `${listener} · ${voted} of ${total} voted${skipped ? `, ${skipped} skipped` : ""}`;
  questions = [...Object.entries(next.questions), ["overall", "Which one would you use?"]];
  if (next.pair) return show({ pair: next.pair, winners: {}, at: 0 });
  deck.clear();
  byId("finished-title").textContent = total ? "You have heard every pair" : "This run has no pairs to compare";
  showOnly("finished");
}

function show(shown) {
  ballot = shown;
  const { pair } = shown;
  showOnly("ballot");
  const isOneScript = pair.a.text === pair.b.text;
  const scripts = isOneScript ? { Script: pair.a.text } : { "Script A": pair.a.text, "Script B": pair.b.text };
  const texts = Object.entries({ Character: pair.character, Source: pair.reference.text, ...scripts });
  fill(byId("script"), texts.map(([label, text]) => text && [h("dt", label), h("dd", { dir: "auto" }, text)]));
  deck.show(Object.entries(SIDES).map(([side, title], key) => ({ title, key: `${key}`, excerpt: pair[side] })), 0);
  showQuestions();
}

function showQuestions() {
  const rows = questions.map(([name, wording], index) => {
    const choices = Object.entries(CHOICES).map(([key, side]) =>
      button(capitalised(side), index === ballot.at && key, () => answer(side, index), {
        "aria-pressed": ballot.winners[name] === side,
      }));
    const attributes = { role: "group", "aria-label": name, "aria-current": index === ballot.at };
    return h("div.question", attributes, h("b", capitalised(name)), h("span", wording), h("div.sides", choices));
  });
  fill(byId("questions"), rows);
  rows[ballot.at].scrollIntoView({ block: "nearest" });
  byId("submit").disabled = !Object.keys(ballot.winners).length;
}

function answer(side, index = ballot?.at) {
  if (!ballot) return;
  const [name] = questions[index];
  if (side) ballot.winners[name] = side;
  else delete ballot.winners[name];
  moveTo(side ? index + 1 : index);
}

function moveTo(index) {
  if (!ballot) return;
  ballot.at = Math.max(0, Math.min(questions.length - 1, index));
  showQuestions();
}

/** Null skips the pair. */
function send(winners) {
  if (!ballot || (winners && !Object.keys(winners).length)) return;
  const summary = `${listener}'s ${winners ? "vote" : "skip"} on “${ballot.pair.a.text ?? "a line"}”`;
  outbox.add("/api/blind/answer", { listener, pair: ballot.pair.token, winners }, summary);
  [previous, ballot] = [ballot, null];
  byId("submit").disabled = true;
  deck.clear();
}

function goBack() {
  if (!previous || outbox.waiting.length) return;
  show(previous);
  previous = null;
}

function playSide(key) {
  deck.choose(Number(key));
  deck.playSpan({ fromS: 0, toS: Infinity });
}

bindKeys({
  Listen: [
    { keys: ["0", "1", "2"], does: "Play the reference, A or B from the start", hint: "hear", hinted: 3, run: playSide },
    ...deck.commands(),
  ],
  Vote: [
    { keys: ["a", "t", "b"], does: "A is better, a tie, B is better", hint: "A, tie, B", hinted: 3, run: (key) => answer(CHOICES[key]) },
    { keys: ["j", "k", "↓", "↑"], does: "Next or previous question", hint: "question", hinted: 2, repeats: true,
      run: (key) => moveTo(ballot?.at + (["j", "↓"].includes(key) ? 1 : -1)) },
    { keys: ["Backspace"], does: "Leave this question unanswered", run: () => answer(null) },
    { keys: ["Enter"], does: "Save the vote", hint: "save", run: () => ballot && send(ballot.winners) },
    { keys: ["x"], does: "Skip the pair", hint: "skip", run: () => send(null) },
    { keys: ["u"], does: "Go back to change the last vote", run: goBack },
  ],
});

byId("submit").addEventListener("click", () => ballot && send(ballot.winners));
byId("skip").addEventListener("click", () => send(null));
byId("listener").value = recall("reviewer") ?? "";
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  listener = byId("listener").value.trim();
  remember("reviewer", listener);
  document.activeElement.blur();
  showNext();
});
