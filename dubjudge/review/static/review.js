// The review page: moving through lines and findings.

import { get } from "./api.js";
import { Desk } from "./desk.js";
import { byId } from "./dom.js";
import { Filters, inAddress, keepInAddress } from "./filters.js";
import { offerExports } from "./forms.js";
import { bindKeys } from "./keys.js";
import { Line } from "./line.js";
import { List } from "./list.js";
import { recall, remember } from "./memory.js";
import { notify } from "./notices.js";
import { showOverview } from "./overview.js";
import { isWanted, listed, needsDecision } from "./rows.js";

const PAGE_ROWS = 10;
// While a key is held, the lines that it passes are not fetched.
const HELD_KEY_MS = 120;

const run = await get("api/run").catch((error) => {
  notify("server", "fail", error.message);
  throw error;
});
const desk = new Desk(run, showChanges);
const line = new Line(run, desk);
const list = new List(byId("list"), desk.rows, open);
const filters = new Filters(run, showList);
let opening = Promise.resolve();
let isUnheard = false; // a line was opened, and none of its findings has been played yet

function allRows() {
  return [...desk.rows.values()];
}

/** Only a change of filter reorders the list, so that no row moves while she works on it. */
function showList() {
  list.setKeys(listed(allRows(), filters.value).map((row) => row.key));
  filters.showCounts(allRows());
  byId("no-rows").hidden = list.keys.length > 0;
}

async function showChanges(keys) {
  filters.showCounts(allRows());
  list.redraw();
  if (list.selected === null) return open(null);
  await opening;
  const key = list.selected;
  const detail = keys.includes(key) && (await desk.detail(key));
  if (key === line.detail?.row.key) line.update(detail || line.detail);
}

function wanted(findings) {
  return findings.filter((finding) => isWanted(finding, filters.value));
}

function firstToDecide(findings) {
  return wanted(findings).find(needsDecision) ?? wanted(findings)[0];
}

function open(key, { pick = firstToDecide, delayMs = 0 } = {}) {
  list.select(key);
  line.leave();
  isUnheard = true;
  byId("line").setAttribute("aria-busy", true);
  const show = async () => {
    if (delayMs) await new Promise((resolve) => setTimeout(resolve, delayMs));
    if (opening !== mine) return;
    keepInAddress({ row: key });
    const detail = key && (await desk.detail(key));
    if (opening !== mine) return;
    byId("line").hidden = !detail;
    byId("overview").hidden = Boolean(detail);
    byId("line").setAttribute("aria-busy", false);
    if (detail) line.show(detail, pick);
    else showOverview(byId("overview"), run, allRows(), () => stepFinding(1));
  };
  const mine = Promise.resolve().then(show);
  opening = mine;
  return mine;
}

function stepLine(by, event) {
  const index = list.keys.indexOf(list.selected);
  const key = list.keys[Math.max(0, Math.min(list.keys.length - 1, index < 0 ? 0 : index + by))];
  if (key && key !== list.selected) open(key, { delayMs: event?.repeat ? HELD_KEY_MS : 0 });
}

/** On to the next finding that the filters admit, in this line or a later one. */
async function stepFinding(by) {
  const here = wanted(line.findings);
  const index = here.findIndex(({ dub, id }) => dub === line.selected?.dub && id === line.selected.id);
  const isFresh = isUnheard && by > 0 && index >= 0 && !here[index].ruling;
  let finding = here[isFresh ? index : index + by];
  if (!finding) {
    const at = list.keys.indexOf(list.selected);
    const ahead = by > 0 ? list.keys.slice(at + 1) : list.keys.slice(0, Math.max(0, at)).reverse();
    const { value: filter } = filters;
    const key = ahead.find((each) => desk.rows.get(each).findings.some((found) => isWanted(found, filter)));
    if (!key) return;
    await open(key, { pick: (findings) => wanted(findings).at(by > 0 ? 0 : -1) });
    finding = line.selected;
  }
  if (finding) line.hear(finding);
}

// Keys that are pressed faster than a line loads wait their turn, and so act on that line.
let turn = Promise.resolve();
function inTurn(action) {
  return (key, event) => {
    turn = turn.then(() => opening).then(() => action(key, event)).catch(reportError);
  };
}

function chooseSide(key) {
  const lane = line.detail && (key === "0" ? 0 : line.laneOf(Number(key) - 1) || null);
  if (lane !== null) line.deck.choose(lane);
}

const onLine = (commands) => commands.map((command) => ({ ...command, run: inTurn(command.run) }));
const BACKWARDS = ["k", "↑", "PageUp"];
const stepLines = (count) => (key, event) => {
  const step = () => stepLine(BACKWARDS.includes(key) ? -count : count, event);
  if (event.repeat) step();
  else turn = turn.then(step);
};
const STATUS_KEYS = { F: "fail", R: "review", P: "pass", D: "undecided" };

bindKeys({
  Move: [
    { keys: ["j", "k", "↓", "↑"], does: "Next or previous line", hint: "line", hinted: 2, repeats: true, run: stepLines(1) },
    { keys: ["PageDown", "PageUp"], does: "Ten lines on or back", repeats: true, run: stepLines(PAGE_ROWS) },
    ...onLine([
      { keys: ["n", "N"], does: "Play the next or previous finding", hint: "next finding", run: (key) => stepFinding(key === "n" ? 1 : -1) },
      { keys: ["v"], does: "The next pair's verdict, among three or more dubs", run: () => line.nextPair() },
      { keys: ["h"], does: "The overview", run: () => open(null) },
    ]),
  ],
  Listen: onLine([
    { keys: ["r", "Enter"], does: "Replay the finding or the marked span, on this side", hint: "replay", run: () => line.replay() },
    { keys: [..."012345678"], caps: ["0", "1–8"], does: "The reference, or that dub", run: chooseSide },
    ...line.deck.commands(),
  ]),
  Decide: onLine([
    { keys: ["c"], does: "Confirm the finding", hint: "confirm", run: () => line.decide("confirm") },
    { keys: ["w"], does: "Waive it", hint: "waive", run: () => line.decide("waive") },
    { keys: ["u"], does: "Reopen it", run: () => line.decide("reopen") },
    { keys: ["t"], does: "Comment on it", hint: "comment", run: () => line.comment() },
    { keys: ["i", "o"], does: "Mark a span's start or end; or drag", run: (key) => line.markEdge(key === "i" ? "fromS" : "toS") },
    { keys: ["a"], does: "Add a finding, on the span or at the playhead", hint: "add", run: () => line.add() },
    { keys: ["Esc"], does: "Clear the span, or leave a field", run: () => line.deck.mark(null) },
  ]),
  "Filter, and more": [
    { keys: ["/"], does: "Search; Tab reaches the other filters", hint: "search", run: () => byId("text").select() },
    { keys: Object.keys(STATUS_KEYS), does: "Only fail, review, pass, to decide", run: (key) => filters.flip(STATUS_KEYS[key]) },
    { keys: ["x"], does: "Clear the filters", run: () => filters.clear() },
    { keys: ["e"], does: "Export", run: () => offerExports(run.exports) },
    { keys: ["B"], does: "Label blind", run: () => byId("blind").hidden || byId("blind").click() },
  ],
});

line.deck.onPlay = () => (isUnheard = false);
byId("text").addEventListener("keydown", (event) => {
  if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.stopPropagation();
  event.preventDefault();
  event.target.blur();
  if (list.keys.length) open(list.keys[0]);
});
byId("reviewer").value = recall("reviewer") ?? "";
byId("reviewer").addEventListener("input", (event) => remember("reviewer", event.target.value));
byId("reviewer").addEventListener("change", (event) => event.target.blur());
byId("home").addEventListener("click", () => open(null));
byId("export").addEventListener("click", () => offerExports(run.exports));
byId("clear").addEventListener("click", () => filters.clear());
byId("blind").hidden = run.dubs.length < 2;
byId("run-name").textContent = run.name;
document.title = `${run.name} · dubjudge`;
if (!run.is_current) notify("audit", "plain", "A later audit has not finished, so these are the earlier results.");

showList();
open(desk.rows.has(inAddress("row")) ? inAddress("row") : null);
