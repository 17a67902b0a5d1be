// The home page: the folder's runs, and the audits that are on their way.

import { get, post } from "./api.js";
import { button, byId, fill, h } from "./dom.js";
import { OrderForm } from "./home-form.js";
import { clearNotice, notify } from "./notices.js";
import { capitalised, counted } from "./words.js";

const BUSY_POLL_MS = 700;
const IDLE_POLL_MS = 3000;

const drawn = new Map(); // by list and name: { json, element }
let home = { folder: "", jobs: [], runs: [] };
let timer;
let asked = 0;

async function refresh() {
  clearTimeout(timer);
  const mine = ++asked;
  const reply = await get("api/home").catch((error) => error);
  if (mine !== asked) return;
  if (reply instanceof Error) {
    const comfort = reply.status ? "" : " An audit that was under way carries on when it is started again.";
    notify("server", "fail", reply.message + comfort);
  } else {
    clearNotice("server");
    home = reply;
    show();
  }
  const isBusy = home.jobs.some(({ state }) => ["running", "waiting"].includes(state));
  timer = setTimeout(refresh, isBusy ? BUSY_POLL_MS : IDLE_POLL_MS);
}

const toDecide = (run) => (run.dubs ?? []).reduce((sum, dub) => sum + dub.to_decide, 0);

function show() {
  const { folder, jobs, runs } = home;
  byId("folder").textContent = folder;
  document.title = `${folder} · dubjudge`;
  byId("empty").hidden = jobs.length + runs.length > 0;
  const open = runs.filter(toDecide).length;
  byId("totals").textContent = runs.length ? `${counted(runs.length, "run")}, ${open || "none"} with findings to decide` : "";
  showList("jobs", jobs.map(({ progress, ...job }) => [job.order.name, job]), jobRow);
  for (const { order, progress } of jobs) if (progress) showProgress(drawn.get(`jobs/${order.name}`).element, progress);
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  showList("runs", runs.sort((one, other) => byName(one.name, other.name)).map((run) => [run.name, run]), runRow);
}

/** A row that has not changed stays in place, so that it keeps the focus and a click in progress. */
function showList(id, items, draw) {
  const rows = items.map(([name, item]) => {
    const [key, json] = [`${id}/${name}`, JSON.stringify(item)];
    if (drawn.get(key)?.json !== json) drawn.set(key, { json, element: draw(item) });
    return drawn.get(key).element;
  });
  const list = byId(id);
  for (const old of [...list.children]) if (!rows.includes(old)) old.remove();
  rows.forEach((row, index) => list.children[index] === row || list.insertBefore(row, list.children[index] ?? null));
}

function runRow({ name, address, blind, problem, dubs, languages, is_current: isCurrent, changed_at_s: changedS }) {
  if (problem) return h("li.entry", h("div", h("span.name", name)), h("div", h("span.problem", problem[0].toUpperCase() + problem.slice(1))));
  const changed = new Date(1000 * changedS).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const about = [languages.every(Boolean) && languages.join(" to "), counted(dubs[0]?.lines ?? 0, "line"), changed];
  // One for each dub, so that no studio is sent a rival's results.
  const report = (dub) => h("a", { href: `${address}api/export?format=xlsx&dub=${dub}`, download: "", title: "The QC report, as a workbook" }, "Report");
  const statuses = dubs.map((dub, position) =>
    h(
      "p.dub",
      h(`span.pill.${dub.status}`, capitalised(dub.status)),
      dubs.length > 1 && h("span", dub.name),
      dub.to_decide ? h("b", `${counted(dub.to_decide, "finding")} to decide`) : h("span.soft", "Nothing left to decide"),
      dubs.length > 1 && report(position),
    ));
  return h(
    "li.entry",
    h("div", h("a.name", { href: address }, name), h("span.soft", about.filter(Boolean).join(" · "))),
    h("div", statuses, !isCurrent && h("span.soft", "A later audit has not finished, so these are the earlier results.")),
    h(
      "div.actions",
      dubs.length > 1 && h("a", { href: blind, rel: "noreferrer", title: "Copy this link for your listeners" }, "Blind page"),
      dubs.length === 1 && report(0),
      h("a", { href: address }, "Review"),
    ),
  );
}

function jobRow({ order, state, error }) {
  const act = (label, action) => button(label, null, () => command(action, order.name));
  const isStopped = state === "cancelled" || state === "failed";
  const told = {
    running: [h("span.stage"), h("progress", { "aria-label": "Progress" })],
    waiting: h("span.soft", "Waiting for its turn."),
    cancelled: h("span.soft", "Cancelled. The lines that were judged are kept."),
    failed: h("span.problem", error),
  };
  return h(
    "li.entry",
    h("div", h("span.name", order.name), h("span.soft", order.dubs.map((dub) => dub.file).join(", "))),
    h("div", told[state]),
    h(
      "div.actions",
      isStopped
        ? [act("Resume", "resume"), button("Change", null, () => openForm(order)), act("Remove", "forget")]
        : act("Cancel", "cancel"),
    ),
  );
}

function showProgress(row, { stage, done, total, track, left_s: leftS }) {
  const left = leftS == null ? "" : leftS < 60 ? ", under a minute left" : `, about ${counted(Math.round(leftS / 60), "minute")} left`;
  const texts = {
    starting: "Starting. The first audit on a machine also downloads the models.",
    surveying: `Finding the speech in ${track}.`,
    judging: done < total ? `Judged ${done} of ${counted(total, "line")}${left}.` : "Comparing the lines, and saving the results.",
  };
  row.querySelector(".stage").textContent = texts[stage] ?? "Working.";
  const bar = row.querySelector("progress");
  if (stage === "judging" && total) bar.value = done / total;
  else bar.removeAttribute("value");
}

async function command(action, name) {
  clearNotice("command");
  await post(`api/home/${action}`, { name }).catch((error) => notify("command", "fail", error.message));
  refresh();
}

async function openForm(order) {
  clearNotice("command");
  const choices = await get("api/home/choices").catch((error) => notify("command", "fail", error.message));
  if (!choices) return;
  const close = async (started) => {
    // Under a new name, it would leave the job that it mends in the list.
    if (order && started && started.name !== order.name) await command("forget", order.name);
    await refresh();
    showForm(false);
    fill(byId("order"));
  };
  const runs = home.runs.filter((run) => !run.problem).map((run) => run.name);
  new OrderForm(byId("order"), { ...choices, runs, folder: home.folder }, order, close);
  showForm(true);
}

function showForm(isShown) {
  byId("order").hidden = !isShown;
  byId("overview").hidden = isShown;
  (isShown ? byId("order").querySelector("button") : byId("new")).focus();
}

byId("new").addEventListener("click", () => openForm(null));
addEventListener("pageshow", refresh);
