// The Catalog view: the tools, what they were taught, and lint's advice.

import { inCatalog } from "./api.js";
import { byId, counted, el, Latest, replaceRows, when } from "./dom.js";
import { announce, button, complain } from "./notices.js";
import { changed, session } from "./session.js";
import { toolList } from "./tool-list.js";
import { findingRow } from "./tool-row.js";

const loadTools = toolList(byId("all-tools"), { pageSize: 50 });
const adviceLoads = new Latest();
const batchLoads = new Latest();

export async function openCatalog() {
  await Promise.all([loadTools(), loadBatches(), loadAdvice()]);
}

export async function undoBatch(catalog, batch) {
  await inCatalog(catalog, `batches/${encodeURIComponent(batch)}`, { method: "DELETE" });
  announce(`The catalog ${catalog} has forgotten that batch.`);
  changed(catalog);
}

async function loadAdvice() {
  const isLatest = adviceLoads.start();
  const count = byId("advice-count");
  count.textContent = "Checking the tools…";
  byId("advice").replaceChildren();
  try {
    const query = { limit: 10 };
    const { findings, total } = await inCatalog(session.catalog, "advice", { query });
    if (!isLatest()) return;
    count.textContent = counted(total, "finding");
    if (total > findings.length) count.append(`. These ${findings.length} matter most.`);
    byId("advice").append(...findings.map((each) => findingRow(each, { withTools: true })));
  } catch (error) {
    if (isLatest()) count.textContent = `The tools could not be checked. ${error.message}`;
  }
}

async function loadBatches() {
  if (!session.key.changes_tools) return;
  const isLatest = batchLoads.start();
  const catalog = session.catalog;
  const { batches } = await inCatalog(catalog, "batches", { query: { limit: 10 } });
  if (!isLatest()) return;
  replaceRows(byId("batches"), batches.map((batch) => batchRow(catalog, batch)));
  byId("batch-section").hidden = !batches.length;
}

function batchRow(catalog, batch) {
  const sizes = [];
  if (batch.examples) sizes.push(counted(batch.examples, "example"));
  if (batch.runs) sizes.push(counted(batch.runs, "run"));
  const what = `${sizes.join(" and ")} from ${batch.origins.join(", ")}`;
  const text = el("div", {}, what, el("div", { className: "quiet" }, when(batch.time)));
  return el("li", {}, text, button("Forget", () => undoBatch(catalog, batch.id), `Forget ${what}`));
}

session.addEventListener("change", () => loadBatches().catch(complain));
