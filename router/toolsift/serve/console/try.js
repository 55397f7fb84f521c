// The Try view: select for a request or for each step of a run, and mark the right tool.

import { api, inCatalog } from "./api.js";
import { callsOf, messageRow, readMessages, stepsOf } from "./conversation.js";
import { byId, counted, el, Latest, number, replaceRows, setEnabled } from "./dom.js";
import { exampleRow, teach } from "./examples.js";
import { complain, handler } from "./notices.js";
import { chosenCatalog, session } from "./session.js";
import { toolList } from "./tool-list.js";
import { toolRow } from "./tool-row.js";

const selections = new Latest();
const exampleLoads = new Latest();
const loadOtherTools = toolList(byId("other-tools"), { pageSize: 20, mark });

// What the result on screen is for: `{text, messages, steps, step}`, or null if there is none.
let shown = null;

const typed = () => byId("request").value.trim();

/** The request in the box, at its last step. */
async function readTyped() {
  const text = typed();
  if (!text) throw new Error("Type a request first.");
  const messages = await readMessages(text);
  const steps = messages ? stepsOf(messages) : [0];
  return { text, messages, steps, step: steps.length - 1 };
}

function requestAt({ text, messages, steps }, step) {
  return messages ? { messages: messages.slice(0, steps[step]) } : { query: text };
}

function selectAt(catalog, asked, step) {
  const k = byId("k").valueAsNumber || null;
  return api("select", { body: { ...requestAt(asked, step), catalog, k, trial: true } });
}

/** Select for what `read` gives. A failure leaves no result, as the old one would mislead. */
async function select(read) {
  const isLatest = selections.start();
  const catalog = session.catalog;
  byId("selecting").textContent = "Selecting…";
  try {
    const asked = await read();
    const [picked, before] = await Promise.all([
      selectAt(catalog, asked, asked.step),
      asked.step > 0 ? selectAt(catalog, asked, asked.step - 1) : null,
    ]);
    if (!isLatest()) return;
    shown = asked;
    byId("result").hidden = false;
    byId("selecting").textContent = "";
    showConversation(asked, picked);
    showPicks(catalog, picked, before);
  } catch (error) {
    if (!isLatest()) return;
    clear();
    throw error;
  }
}

function clear() {
  selections.start();
  shown = null;
  byId("result").hidden = true;
  byId("selecting").textContent = "";
}

function showConversation({ messages, steps, step }, picked) {
  const list = byId("conversation");
  list.hidden = !messages;
  byId("stepper").hidden = steps.length < 2;
  byId("outcome").replaceChildren();
  if (!messages) {
    byId("read-as").textContent = "Read as plain text.";
    return;
  }
  const size = counted(messages.length, "message");
  byId("read-as").textContent = `Read as a conversation of ${size}.`;
  const sent = messages.slice(0, steps[step]);
  list.replaceChildren(...sent.map(messageRow));
  list.scrollTop = list.scrollHeight;
  byId("step").textContent = `Step ${step + 1} of ${steps.length}`;
  setEnabled(byId("previous"), step > 0);
  setEnabled(byId("next"), step < steps.length - 1);

  const used = sent.flatMap(callsOf);
  for (const name of new Set(callsOf(messages[steps[step]]))) {
    let verdict = "which is not selected";
    if (picked.tools.some((tool) => tool.name === name)) verdict = "which is selected";
    else if (used.includes(name)) verdict = "which it had used before";
    const className = verdict === "which is not selected" ? "bad" : "";
    const sentence = `The model then called ${name}, ${verdict}. `;
    byId("outcome").append(el("span", { className }, sentence));
  }
}

function showPicks(catalog, picked, before) {
  const about = picked.tokens_estimated ? "about " : "";
  byId("summary").textContent =
    `${picked.tools.length} selected: ${about}${number(picked.tokens)} tokens, ` +
    `${about}${number(picked.tokens_saved)} saved. ` +
    `Confidence that any tool fits: ${picked.confidence.toFixed(2)}.`;

  const names = picked.tools.map((tool) => tool.name);
  const namesBefore = before?.tools.map((tool) => tool.name) ?? names;
  const dropped = namesBefore.filter((name) => !names.includes(name));
  byId("dropped").textContent = dropped.length ? `No longer selected: ${dropped.join(", ")}` : "";

  const focused = document.activeElement.closest("#result [data-tool]")?.dataset.tool;
  const selected = picked.tools.map((tool) => {
    return toolRow(catalog, tool, { mark, badge: !namesBefore.includes(tool.name) && "new" });
  });
  const near = picked.near_misses.map((tool) => toolRow(catalog, tool, { mark }));
  byId("selected").replaceChildren(...selected);
  byId("near-misses").replaceChildren(...near);
  if (focused) {
    // The focus follows its tool to wherever that has moved.
    const row = [...selected, ...near].find((each) => each.dataset.tool === focused) ?? selected[0];
    row?.querySelector(".mark")?.focus();
  }
}

/** Teach the request that is in the box now, which may not be the one last selected for. */
async function mark(tool) {
  const catalog = session.catalog;
  const asked = shown?.text === typed() ? shown : await readTyped();
  await teach(catalog, requestAt(asked, asked.step), tool);
  if (!shown && asked.text === typed()) await select(() => asked);
}

function move(by) {
  const step = shown.step + by;
  if (step >= 0 && step < shown.steps.length) return select(() => ({ ...shown, step }));
}

async function loadLatestExamples() {
  const isLatest = exampleLoads.start();
  const catalog = session.catalog;
  const query = { newest_first: true, limit: 5 };
  const { examples } = await inCatalog(catalog, "examples", { query });
  if (!isLatest()) return;
  const rows = examples.map((example) => exampleRow(catalog, example, { withTool: true }));
  replaceRows(byId("latest"), rows);
  byId("latest-section").hidden = !rows.length;
}

export async function openTry() {
  const isEmpty = !chosenCatalog().tools;
  byId("no-tools").hidden = !isEmpty;
  byId("other-tools").hidden = isEmpty;
  byId("add-tools").hidden = !session.key.changes_tools;
  byId("add-tools").open ||= isEmpty;
  byId("latest-section").hidden = true;
  await Promise.all([loadOtherTools(), session.key.write && loadLatestExamples()]);
}

/** Show a recorded run at the first step where the model calls `tool`. */
export function tryRun(messages, tool) {
  const text = JSON.stringify(messages);
  byId("request").value = text;
  const steps = stepsOf(messages);
  const step = steps.findIndex((end) => callsOf(messages[end]).includes(tool));
  return select(() => ({ text, messages, steps, step: Math.max(0, step) }));
}

byId("ask").onsubmit = handler(() => select(readTyped));
byId("request").oninput = clear;
byId("request").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("ask").requestSubmit();
};
byId("previous").onclick = handler(() => move(-1));
byId("next").onclick = handler(() => move(1));
session.addEventListener("catalog", clear);
session.addEventListener("change", () => {
  loadLatestExamples().catch(complain);
  if (shown) select(() => shown).catch(complain);
});
