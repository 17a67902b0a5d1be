// The review page: moving through lines and findings.

import { get } from "./api.js";
import { Desk } from "./desk.js";
import { byId } from "./dom.js";
import { importAnswers, offerExports } from "./exporting.js";
import { Filters, inAddress, keepInAddress } from "./filters.js";
import { askComment, askFinding } from "./forms.js";
import { bindKeys } from "./keys.js";
import { Line } from "./line.js";
import { List } from "./list.js";
import { recall, remember } from "./memory.js";
import { notify } from "./notices.js";
import { showOverview } from "./overview.js";
import { isWanted, listed, needsDecision } from "./rows.js";
import { Viewer } from "./viewer.js";

const PAGE_ROWS = 10;
// While a key is held, the lines that it passes are not fetched.
const HELD_KEY_MS = 120;

const run = await get("api/run").catch((error) => {
  notify("server", "fail", error.message);
  throw error;
});
// The lines can be reviewed without it.
const screening = await get("api/screening", { edition: run.edition }).catch((error) => {
  notify("files", "review", `The picture and the scene are not available. ${error.message}`);
});
const desk = new Desk(run, showChanges);
const line = new Line(run, desk, { comment, add });
const list = new List(byId("list"), desk.rows, open);
const filters = new Filters(run, showList);
const viewer = screening && new Viewer(run, screening, line, { follow, pick: hearMark });
let opening = Promise.resolve();
let isUnheard = false; // a line was opened, and none of its findings has been played yet
let filteredDub = filters.value.dub;

function allRows() {
  return [...desk.rows.values()];
}

function showCounts() {
  filters.showCounts(allRows());
  viewer?.showRows(allRows(), filters.value);
}

/** Only a change of filter reorders the list, so that no row moves while she works on it. */
function showList() {
  const { value: filter } = filters;
  list.setKeys(listed(allRows(), filter).map((row) => row.key));
  showCounts();
  byId("no-rows").hidden = list.keys.length > 0;
  if (filter.dub !== filteredDub && filter.dub !== "" && list.selected) open(list.selected);
  filteredDub = filter.dub;
}

async function showChanges(keys) {
  showCounts();
  list.redraw();
  await opening;
  const key = list.selected;
  if (!line.detail) return load(key);
  const isBroken = line.deck.lanes.some(({ side }) => side.problem);
  const detail = (isBroken || keys.includes(key)) && (await desk.detail(key));
  if (key !== line.detail?.row.key) return;
  if (isBroken && detail) {
    const { selected, side } = line;
    line.show(detail, () => selected, side);
  } else line.update(detail || line.detail);
}

function wanted(findings) {
  return findings.filter((finding) => isWanted(finding, filters.value));
}

function firstToDecide(findings) {
  return wanted(findings).find(needsDecision) ?? wanted(findings)[0];
}

/** Her own choice of a row, or of the overview, which stops the scene. */
function open(key, options) {
  viewer?.release();
  return load(key, options);
}

function follow(key, side) {
  return load(key, { pick: () => null, side });
}

/** `side` is asked for when the line has arrived, since she may switch meanwhile. */
function load(key, { pick = firstToDecide, side = () => Number(filters.value.dub) + 1, delayMs = 0 } = {}) {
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
    byId("overview").hidden = Boolean(key);
    byId("unloaded").hidden = !key || Boolean(detail);
    byId("line").setAttribute("aria-busy", false);
    if (detail) line.show(detail, pick, side());
    else if (!key) showOverview(byId("overview"), run, allRows(), { onStart: () => stepFinding(1), onFinding: hearMark });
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
  // Among all the line's findings, since deciding on one can take it out of the filter.
  const here = by > 0 ? line.findings : line.findings.toReversed();
  const index = here.findIndex(({ dub, id }) => dub === line.selected?.dub && id === line.selected.id);
  const isFresh = isUnheard && by > 0 && index >= 0 && !here[index].ruling;
  let [finding] = wanted(here.slice(isFresh ? index : index + 1));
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

async function hearMark({ key, dub, id }) {
  await open(key, { pick: (findings) => findings.find((each) => each.dub === dub && each.id === id) });
  if (line.selected) line.hear(line.selected);
}

// Keys that are pressed faster than a line loads wait their turn, and so act on that line.
let turn = Promise.resolve();
function inTurn(action) {
  return (key, event) => (turn = turn.then(() => opening).then(() => action(key, event)).catch(reportError));
}

function comment() {
  viewer?.pause();
  askComment(inTurn(() => line.selected)(), (finding, words) => line.decide("comment", words, finding));
}

function add() {
  viewer?.pause();
  askFinding(run, inTurn(() => line.placeToAdd())());
}

function chooseSide(key) {
  if (!line.detail) return viewer?.chooseSide(Number(key));
  const lane = key === "0" ? 0 : line.laneOf(Number(key) - 1) || null;
  if (lane !== null) line.deck.choose(lane);
}

function exportDub() {
  const { dub } = filters.value;
  offerExports(run, dub === "" && line.detail ? line.dub : Number(dub));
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
  ...(viewer && { Watch: onLine(viewer.commands()) }),
  Decide: [
    ...onLine([
      { keys: ["c"], does: "Confirm the finding", hint: "confirm", run: () => line.decide("confirm") },
      { keys: ["w"], does: "Waive it", hint: "waive", run: () => line.decide("waive") },
      { keys: ["u"], does: "Reopen it", run: () => line.decide("reopen") },
    ]),
    { keys: ["t"], does: "Comment on it", hint: "comment", run: comment },
    { keys: ["a"], does: "Add a finding: on the span, at the playhead or on the line", hint: "add", run: add },
    ...onLine([
      { keys: ["i", "o"], does: "Mark a span's start or end; or drag", run: (key) => line.markEdge(key === "i" ? "fromS" : "toS") },
      { keys: ["Esc"], does: "Clear the span, or leave a field", run: () => line.deck.mark(null) },
    ]),
  ],
  "Filter, and more": [
    { keys: ["/"], does: "Search; Tab reaches the other filters", hint: "search", run: () => byId("text").select() },
    { keys: Object.keys(STATUS_KEYS), does: "Only fail, review, pass, to decide", run: (key) => filters.flip(STATUS_KEYS[key]) },
    { keys: ["x"], does: "Clear the filters", run: () => filters.clear() },
    { keys: ["e"], does: "Export", run: exportDub },
    { keys: ["I"], does: "Import a studio's answers", run: () => byId("answers").click() },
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
byId("export").addEventListener("click", exportDub);
byId("import").addEventListener("click", () => byId("answers").click());
byId("answers").addEventListener("change", async ({ target }) => {
  if (target.files.length) await importAnswers(run, target.files[0], () => desk.refresh());
  target.value = ""; // so that the same file can be chosen again once it is mended
});
byId("clear").addEventListener("click", () => filters.clear());
byId("blind").hidden = run.dubs.length < 2;
byId("runs").hidden = !location.pathname.startsWith("/runs/");
byId("run-name").textContent = run.name;
document.title = `${run.name} · dubjudge`;
if (!run.is_current) notify("audit", "plain", "A later audit has not finished, so these are the earlier results.");

showList();
open(desk.rows.has(inAddress("row")) ? inAddress("row") : null);
