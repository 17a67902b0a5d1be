// Blind labelling. This page asks only for api/blind/, so it has nothing to give away.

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
const DOUBLE_CLICK_MS = 500;

const deck = new Deck(byId("deck"), ["loop", "match", "spectrogram"]);
const outbox = new Outbox("blind", async () => listener && (await showNext()));
let listener = null;
let questions = []; // [name, wording]
let ballot = null; // { pair, winners, at, hasVote, audio }, and null while an answer is on its way
let previous = null;
let sentAtMs = -Infinity;

function showOnly(id) {
  for (const each of ["sign-in", "ballot", "finished"]) byId(each).hidden = each !== id;
}

async function showNext() {
  let next;
  try {
    next = await get("api/blind/next", { listener });
  } catch (error) {
    notify("server", "fail", error.message, button("Try again", null, showNext));
    return;
  }
  clearNotice("server");
  const { voted, skipped, total } = next.progress;
  byId("progress").textContent = `${listener} · ${voted} of ${total} voted${skipped ? `, ${skipped} skipped` : ""}`;
  questions = Object.entries(next.questions);
  byId("back").disabled = !previous;
  if (next.pair) return show({ pair: next.pair, winners: {}, at: 0 });
  deck.clear();
  byId("finished-title").textContent = total ? "You have heard every pair" : "This run has no pairs to compare";
  showOnly("finished");
}

async function show(shown) {
  ballot = Object.assign(shown, { audio: "loading" });
  clearNotice("audio");
  const { pair } = shown;
  showOnly("ballot");
  const isOneScript = pair.a.text === pair.b.text;
  const scripts = isOneScript ? { Script: pair.a.text } : { "Script A": pair.a.text, "Script B": pair.b.text };
  const texts = Object.entries({ Character: pair.character, Source: pair.reference.text, ...scripts });
  fill(byId("script"), texts.map(([label, text]) => text && [h("dt", label), h("dd", { dir: "auto" }, text)]));
  deck.show(Object.entries(SIDES).map(([side, title], key) => ({ title, key: `${key}`, excerpt: pair[side] })), 0);
  showQuestions();
  document.querySelector("main").scrollTop = 0;
  const { ready } = deck;
  await ready;
  if (ready !== deck.ready) return;
  const lost = deck.lanes.filter(({ side }) => side.problem).map(({ side }) => side.title);
  shown.audio = lost.length ? "failed" : "loaded";
  if (lost.length) {
    const text = `${lost.join(" and ")} could not be loaded, so this pair cannot be voted on.`;
    notify("audio", "fail", text, button("Try again", null, () => show(shown)));
  }
  showControls();
}

const canSave = () => ballot?.audio === "loaded" && Object.keys(ballot.winners).length > 0;

function showControls() {
  for (const choice of byId("questions").querySelectorAll("button")) choice.disabled = !ballot || ballot.audio === "failed";
  byId("submit").disabled = !canSave();
  byId("skip").disabled = !ballot;
  byId("back").disabled = !ballot || !previous;
  if (!ballot) return;
  byId("skip").firstChild.textContent = ballot.hasVote ? "Withdraw the vote and skip" : "Skip";
  byId("advice").textContent = Object.keys(ballot.winners).length ? "Click an answer again to clear it." : "";
}

function showQuestions() {
  const rows = questions.map(([name, wording], index) => {
    const choices = Object.entries(CHOICES).map(([key, side]) => {
      const isChosen = ballot.winners[name] === side;
      const flip = singleClick(() => answer(isChosen ? null : side, index));
      return button(capitalised(side), index === ballot.at && key, flip, { "aria-pressed": isChosen });
    });
    const attributes = { role: "group", "aria-label": name, "aria-current": index === ballot.at };
    return h("div.question", attributes, h("b", capitalised(name)), h("span", wording), h("div.sides", choices));
  });
  fill(byId("questions"), rows);
  showControls();
}

/** Null clears the answer. */
function answer(side, index = ballot?.at) {
  if (!ballot || ballot.audio === "failed") return;
  const [name] = questions[index];
  if (side) ballot.winners[name] = side;
  else delete ballot.winners[name];
  moveTo(side ? index + 1 : index);
}

/** An answer moves her on, so the one to clear is usually above. */
function clearAnswer() {
  if (!ballot) return;
  const index = questions.findLastIndex(([name], each) => each <= ballot.at && ballot.winners[name]);
  if (index >= 0) answer(null, index);
}

function moveTo(index) {
  if (!ballot) return;
  ballot.at = Math.max(0, Math.min(questions.length - 1, index));
  showQuestions();
}

/** Only for keys: under a finger, the rows must stay where they are. */
function followed(action) {
  return (key) => {
    action(key);
    byId("questions").children[ballot?.at]?.scrollIntoView({ block: "nearest" });
  };
}

/** The next pair comes within a double click, whose second half would act on it unheard. */
function singleClick(action) {
  return (event) => {
    // Some touch screens count every tap as a first click.
    const isSecond = event.detail > 1 || (event.currentTarget.id === "skip" && event.timeStamp - sentAtMs < DOUBLE_CLICK_MS);
    if (!isSecond) action();
  };
}

const save = () => canSave() && send(ballot.winners);
const skip = () => ballot && send(null);

/** Null skips the pair, which withdraws her vote on it. */
function send(winners) {
  const summary = `${listener}'s ${winners ? "vote" : "skip"} on “${ballot.pair.a.text ?? "a line"}”`;
  outbox.add("api/blind/answer", { listener, pair: ballot.pair.token, winners }, summary);
  previous = { pair: ballot.pair, winners: { ...winners }, at: 0, hasVote: Boolean(winners) };
  ballot = null;
  sentAtMs = performance.now();
  clearNotice("audio");
  showControls();
  deck.clear();
}

function goBack() {
  if (!previous || outbox.waiting.length) return;
  const last = previous;
  previous = null;
  byId("saving").textContent = "";
  show(last);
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
    { keys: ["a", "t", "b"], does: "A is better, a tie, B is better", hint: "A, tie, B", hinted: 3, run: followed((key) => answer(CHOICES[key])) },
    { keys: ["j", "k", "↓", "↑"], does: "Next or previous question", hint: "question", hinted: 2, repeats: true,
      run: followed((key) => moveTo(ballot?.at + (["j", "↓"].includes(key) ? 1 : -1))) },
    { keys: ["Backspace"], does: "Clear this answer, or else the nearest above", hint: "clear", run: followed(clearAnswer) },
    { keys: ["Enter"], does: "Save the vote", hint: "save", run: save },
    { keys: ["x"], does: "Skip the pair", hint: "skip", run: skip },
    { keys: ["u"], does: "Go back to change or withdraw the last vote", run: goBack },
  ],
});

byId("submit").addEventListener("click", singleClick(save));
byId("skip").addEventListener("click", singleClick(skip));
byId("back").addEventListener("click", goBack);
// With no keys, a tap on a side's name is how she hears it. While playing, it only switches.
byId("deck").addEventListener("click", ({ target }) => {
  if (target.closest(".lane-name") && !deck.player.isPlaying) playSide(deck.active);
});
// A listener who came by this page's own address is shown no way to the verdicts.
byId("leave").hidden = document.referrer.split(/[?#]/)[0] !== byId("leave").href;
byId("listener").value = recall("listener") ?? "";
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  listener = byId("listener").value.trim();
  remember("listener", listener);
  document.activeElement.blur();
  showNext();
});
