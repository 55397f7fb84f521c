// The recorded misses, each of which can be taught or stepped through.

import { api } from "./api.js";
import { byId, counted, el, Latest, toolName, when } from "./dom.js";
import { teach } from "./examples.js";
import { button, handler } from "./notices.js";
import { session } from "./session.js";
import { tryRun } from "./try.js";

const PAGE_SIZE = 25;
const loads = new Latest();
// New misses push the pages along, so a later page may repeat some rows.
const listed = new Set();
let nextOffset = 0;

export async function loadMisses(summary) {
  if (!session.key.write) {
    byId("miss-count").textContent = "Misses hold users' text, so they need a key that may write.";
    return;
  }
  await loadPage(0);
  if (!summary.recording && !listed.size) {
    byId("miss-count").textContent = "To list the misses, start the server with --record.";
  }
}

async function loadPage(offset) {
  const isLatest = loads.start();
  const query = { missed: true, offset, limit: PAGE_SIZE };
  const page = await api("traffic/decisions", { query });
  if (!isLatest()) return;
  if (!offset) {
    listed.clear();
    byId("misses").replaceChildren();
  }
  const fresh = page.decisions.filter((decision) => !listed.has(decision.id));
  for (const decision of fresh) listed.add(decision.id);
  const rows = fresh.flatMap((decision) => decision.missed.map((tool) => missRow(decision, tool)));
  byId("misses").append(...rows);
  if (offset) rows[0]?.querySelector("summary").focus();
  nextOffset = offset + page.decisions.length;
  byId("miss-count").textContent = counted(page.total, "recorded miss", "recorded misses");
  byId("more-misses").hidden = nextOffset >= page.total;
}

function missRow(decision, tool) {
  const { request, run } = decision;
  const summary = el(
    "summary",
    {},
    toolName(tool),
    el("span", { className: "quiet" }, ` ${when(decision.time * 1000)}`),
    el("span", { className: "two-lines" }, request || "(Its text was not recorded.)"),
  );
  const offered = decision.offered.map((each) => each.name).join(", ");
  const about = el("p", { className: "about-tool quiet" }, `On offer were: ${offered}`);
  const teachIt = () => teach(session.catalog, { query: request }, tool, "traffic");
  const actions = el(
    "div",
    { className: "actions" },
    request && button("Teach", teachIt, `Teach ${tool}`),
    run && button("Step through", () => openRun(run, tool)),
  );
  return el("li", {}, el("details", {}, summary, about), actions);
}

async function openRun(run, tool) {
  const { messages } = await api(`traffic/runs/${run}`);
  location.hash = "try";
  await tryRun(messages, tool);
  byId("conversation").focus();
}

byId("more-misses").onclick = handler(() => loadPage(nextOffset));
