// A tool in a list. Opening it shows its examples, its look-alikes and lint's advice.

import { inCatalog } from "./api.js";
import { counted, el, Latest, quiet, replaceRows, toolName } from "./dom.js";
import { exampleRow } from "./examples.js";
import { button, complain } from "./notices.js";
import { session } from "./session.js";

// For each row's details, what reads them again.
const reloaders = new WeakMap();

session.addEventListener("change", () => {
  for (const details of document.querySelectorAll("details[open]")) reloaders.get(details)?.();
});

/** `tool` is a catalog's, or a pick with a score and a reason. `mark` adds "Right tool". */
export function toolRow(catalog, tool, { mark, badge } = {}) {
  const summary = el(
    "summary",
    {},
    toolName(tool.name),
    el("span", { className: "quiet" }, ` ${tool.source} `),
    badge && el("span", { className: "badge" }, badge),
    el("span", { className: "about quiet two-lines" }, tool.reason ?? tool.description),
  );
  const row = el("li", {}, detailsOf(catalog, tool, summary));
  row.dataset.tool = tool.name;
  if (tool.score !== undefined) {
    const meter = el("meter", { value: tool.score, ariaLabel: "Score" });
    row.append(el("span", { className: "score" }, meter, ` ${tool.score.toFixed(2)}`));
  }
  if (mark && session.key.write) {
    const marker = button("Right tool", () => mark(tool.name), `Right tool: ${tool.name}`);
    marker.className = "mark";
    row.append(marker);
  }
  return row;
}

export function findingRow(finding, { withTools = false } = {}) {
  const shown = finding.tools.slice(0, 5).join(", ");
  const more = finding.tools.length > 5 ? ` and ${finding.tools.length - 5} more` : "";
  const text = el(
    "div",
    {},
    el("span", { className: "badge" }, finding.severity),
    " ",
    withTools && toolName(shown + more),
    el("div", {}, finding.problem),
    el("div", { className: "quiet" }, finding.fix),
  );
  return el("li", {}, text);
}

function detailsOf(catalog, tool, summary) {
  const examples = el("ul", { className: "rows examples" });
  const exampleCount = quiet("Loading…");
  const advice = el("div");
  const heading = el("h4", {}, "Examples");
  const about = el("div", { className: "about-tool" }, heading, exampleCount, examples, advice);
  const details = el("details", {}, summary, about);
  const loads = new Latest();

  async function load() {
    const isLatest = loads.start();
    // The name goes in the query, where no character of it can change the path.
    const query = { tool: tool.name };
    const taught = session.key.write ? await inCatalog(catalog, "examples", { query }) : null;
    const found = await inCatalog(catalog, "advice", { query });
    if (!isLatest()) return;
    const own = found.tool.examples.map((text) => {
      return { query: text, expected: [tool.name], stored: false };
    });
    const all = [...(taught?.examples ?? []), ...own];
    replaceRows(examples, all.map((example) => exampleRow(catalog, example)));
    exampleCount.textContent = counted((taught?.total ?? 0) + own.length, "example");
    if (!taught) exampleCount.append(". Taught ones are shown only to a key that may write.");
    advice.replaceChildren(...adviceOn(found, tool));
  }

  const reload = () => load().catch((error) => {
    exampleCount.textContent = "Not loaded. Close this tool and open it to try again.";
    complain(error);
  });
  reloaders.set(details, reload);
  details.ontoggle = () => details.open && reload();
  return details;
}

function adviceOn({ tool, lookalikes, findings }, listed) {
  const parts = [];
  if (listed.reason) parts.push(el("h4", {}, "Description"), el("p", {}, tool.description));
  parts.push(el("h4", {}, "Look-alikes"));
  for (const other of lookalikes) {
    parts.push(el("p", { className: "lookalike" }, toolName(other.name), ` ${other.description}`));
  }
  if (!lookalikes.length) parts.push(quiet("None"));
  if (findings.length) {
    const rows = findings.map((finding) => findingRow(finding));
    parts.push(el("h4", {}, "Advice"), el("ul", { className: "rows" }, ...rows));
  }
  parts.push(el("h4", {}, "Parameters"), el("pre", {}, JSON.stringify(tool.parameters, null, 2)));
  return parts;
}
