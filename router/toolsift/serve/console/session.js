// Who is signed in, which catalog is chosen, and what is wrong on the server.

import { api, storedKey } from "./api.js";
import { byId, el, Latest } from "./dom.js";
import { handler } from "./notices.js";

const CATALOG_ITEM = "toolsift-catalog";
const POLL_SECONDS = 3;
const polls = new Latest();

/** It fires "catalog" when another catalog is chosen, and "change" when one's contents change. */
export const session = Object.assign(new EventTarget(), {
  key: null,
  catalogs: [],
  catalog: null,
});

export function chosenCatalog() {
  return session.catalogs.find((each) => each.name === session.catalog);
}

/** Tell the views that a catalog has changed. */
export function changed(catalog) {
  if (catalog === session.catalog) session.dispatchEvent(new Event("change"));
}

export function choose(catalog) {
  session.catalog = catalog;
  byId("catalogs").value = catalog;
  sessionStorage.setItem(CATALOG_ITEM, catalog);
  session.dispatchEvent(new Event("catalog"));
}

/** Read the server's state. Its failure is one of the problems shown. */
export async function refresh() {
  const isLatest = polls.start();
  try {
    const key = await api("key", { seconds: 15 });
    if (!isLatest()) return;
    showKey(key);
    const { catalogs } = await api("catalogs", { seconds: 15 });
    if (isLatest()) showCatalogs(catalogs);
  } catch (error) {
    if (!isLatest()) return;
    if (error.status === 401) askForKey();
    else showProblems([error.message]);
  }
}

function showKey(key) {
  session.key = key;
  byId("sign-in").hidden = true;
  byId("signed-in").hidden = !key.name;
  byId("key-name").textContent = key.name;
}

function askForKey() {
  if (storedKey.get()) byId("key-problem").textContent = "That key is no longer accepted.";
  storedKey.clear();
  session.key = null;
  session.catalog = null;
  showProblems([]);
  for (const part of [document.querySelector("main"), byId("chooser"), byId("signed-in")]) {
    part.hidden = true;
  }
  if (byId("sign-in").hidden) {
    byId("sign-in").hidden = false;
    byId("key").focus();
  }
}

function showCatalogs(catalogs) {
  const before = chosenCatalog();
  const names = catalogs.map((each) => each.name);
  const chooser = byId("catalogs");
  // Rebuilding the list would close it under the user's pointer.
  if (names.join() !== [...chooser.options].map((option) => option.value).join()) {
    chooser.replaceChildren(...names.map((name) => new Option(name)));
    chooser.value = session.catalog;
  }
  session.catalogs = catalogs;
  byId("chooser").hidden = false;
  document.querySelector("main").hidden = !catalogs.length;
  if (!catalogs.length) {
    showProblems(["None of this key's catalogs exists yet."]);
    return;
  }

  showProblems(catalogs.flatMap((each) => each.problems.map((text) => `${each.name}: ${text}`)));
  if (!chosenCatalog()) choose(firstChoice(catalogs).name);
  else if (before.tools !== chosenCatalog().tools) session.dispatchEvent(new Event("catalog"));
}

function firstChoice(catalogs) {
  const remembered = catalogs.find((each) => each.name === sessionStorage.getItem(CATALOG_ITEM));
  const filled = catalogs.filter((each) => each.tools);
  return remembered ?? filled.find((each) => each.name === "default") ?? filled[0] ?? catalogs[0];
}

function showProblems(problems) {
  const list = byId("problems");
  list.hidden = !problems.length;
  // A screen reader would read the same problems out again at every poll.
  if (list.textContent === problems.join("")) return;
  list.replaceChildren(...problems.map((text) => el("li", {}, text)));
}

async function signIn() {
  const key = byId("key").value.trim();
  const problem = byId("key-problem");
  // No key has any other character, and `fetch` throws on many of them.
  if (!/^[!-~]+$/.test(key)) {
    problem.textContent = "Not accepted. A key has no spaces, curly quotes or accents.";
    return;
  }
  try {
    await api("key", { key });
  } catch (error) {
    if (error.status !== 401) throw error;
    problem.textContent = "Not accepted. Check the key, and try again.";
    return;
  }
  storedKey.set(key);
  byId("key").value = "";
  problem.textContent = "";
  await refresh();
}

function signOut() {
  storedKey.clear();
  // Reloading drops all that the key was shown.
  location.reload();
}

export async function startSession() {
  byId("sign-in").onsubmit = handler(signIn);
  byId("sign-out").onclick = signOut;
  byId("catalogs").onchange = (event) => choose(event.target.value);
  await refresh();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_SECONDS * 1000));
    if (!document.hidden && byId("sign-in").hidden) await refresh();
  }
}
