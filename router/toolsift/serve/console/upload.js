// Add tools from files or from pasted text. The server reads them, as it would its own files.

import { inCatalog } from "./api.js";
import { byId, counted, el } from "./dom.js";
import { announce, onPress } from "./notices.js";
import { choose, refresh, session } from "./session.js";

/** A file's bytes, untouched, since the server knows more encodings than UTF-8. */
function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

async function upload() {
  const form = byId("upload");
  if (!form.reportValidity()) return;
  const catalog = byId("target").value;
  const chosen = [...byId("files").files];
  if (byId("pasted").value.trim()) chosen.push(new File([byId("pasted").value], "pasted"));
  if (!chosen.length) throw new Error("Choose a file, or paste some tools.");

  const files = [];
  for (const file of chosen) files.push({ name: file.name, base64: await base64Of(file) });
  const state = await inCatalog(catalog, "files", { body: { files } });
  form.reset();
  byId("notes").replaceChildren(...state.notes.map((note) => el("li", {}, note)));
  announce(`The catalog ${catalog} now has ${counted(state.tools, "tool")}.`);
  await refresh();
  choose(catalog);
  byId("add-tools").open = false;
  byId("request").focus();
}

export function startUpload() {
  onPress(byId("upload").querySelector("button"), upload);
  session.addEventListener("catalog", () => {
    byId("target").value = session.catalog;
  });
}
