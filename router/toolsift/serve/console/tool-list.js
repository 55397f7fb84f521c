// A catalog's tools, with a filter, a page at a time.

import { inCatalog } from "./api.js";
import { counted, el, Latest, quiet } from "./dom.js";
import { handler } from "./notices.js";
import { session } from "./session.js";
import { toolRow } from "./tool-row.js";

/** Builds the list inside `section`, and returns the function that loads it. */
export function toolList(section, { pageSize, mark }) {
  const filter = el("input", {
    type: "search",
    ariaLabel: "Filter tools",
    placeholder: "Filter by name or description",
  });
  const count = quiet();
  const list = el("ul", { className: "rows tools" });
  const more = el("button", { hidden: true }, "Show more");
  section.append(filter, count, list, more);
  const loads = new Latest();

  async function load(offset = 0) {
    const isLatest = loads.start();
    const catalog = session.catalog;
    const query = { contains: filter.value, offset, limit: pageSize };
    const page = await inCatalog(catalog, "tools", { query });
    if (!isLatest() || catalog !== session.catalog) return;
    const rows = page.tools.map((tool) => toolRow(catalog, tool, { mark }));
    if (offset) {
      list.append(...rows);
      rows[0]?.querySelector("summary").focus();
    } else {
      list.replaceChildren(...rows);
    }
    count.textContent = counted(page.total, "tool");
    more.hidden = list.children.length >= page.total;
  }

  filter.oninput = handler(() => load());
  more.onclick = handler(() => load(list.children.length));
  // The old catalog's rows must not be there to press while the new one's are on their way.
  session.addEventListener("catalog", () => list.replaceChildren());
  return load;
}
