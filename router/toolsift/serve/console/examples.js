// Teach an example, list examples, and take one back.

import { inCatalog } from "./api.js";
import { el, shortened, toolName, when } from "./dom.js";
import { announce, button } from "./notices.js";
import { changed } from "./session.js";

const quoted = (text) => `“${shortened(text, 120)}”`;

/**
 * Save a request, `{query}` or `{messages}`, as an example for a tool. The caller names the
 * catalog, since the user may choose another while the server works.
 */
export async function teach(catalog, request, tool, origin = "console") {
  const body = { examples: [{ ...request, expected: [tool] }], origin };
  const { added } = await inCatalog(catalog, "examples", { body });
  const text = request.query ?? request.messages.findLast((each) => each.role === "user").content;
  const example = `${quoted(text)} as an example for ${tool} in ${catalog}`;
  if (added) announce(`Saved ${example}.`, () => forget(catalog, body.examples[0], example));
  else announce(`The server already has ${example}.`);
  changed(catalog);
}

async function forget(catalog, example, described) {
  await inCatalog(catalog, "examples/delete", { body: { examples: [example] } });
  announce(`Removed ${described}.`);
  changed(catalog);
}

/** A row for an example as the API lists it. One from a file can be removed only there. */
export function exampleRow(catalog, example, { withTool = false } = {}) {
  const [tool] = example.expected;
  const facts = [example.origin, example.time && when(example.time)].filter(Boolean);
  if (example.attached === false) facts.push("its tool is gone");
  if (example.stored === false) facts.push("in a file");
  const text = el(
    "div",
    {},
    el("span", { className: "two-lines" }, example.query),
    el("span", { className: "quiet" }, withTool && toolName(tool), ` ${facts.join(", ")}`),
  );
  const described = `${quoted(example.query)} as an example for ${tool} in ${catalog}`;
  const remove = () => forget(catalog, example, described);
  const canRemove = example.stored !== false;
  return el("li", {}, text, canRemove && button("Remove", remove, `Remove ${described}`));
}
