// Starts the console, and shows the view that the address names.

import { openCatalog } from "./catalog.js";
import { byId } from "./dom.js";
import { complain } from "./notices.js";
import { session, startSession } from "./session.js";
import { openTraffic } from "./traffic.js";
import { openTry } from "./try.js";
import { startUpload } from "./upload.js";

const VIEWS = new Map([
  ["try", openTry],
  ["traffic", openTraffic],
  ["catalog", openCatalog],
]);

function showView() {
  const asked = location.hash.slice(1);
  const current = VIEWS.has(asked) ? asked : "try";
  for (const name of VIEWS.keys()) {
    byId(`${name}-view`).hidden = name !== current;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === current ? "page" : null;
  }
  if (session.catalog) VIEWS.get(current)().catch(complain);
}

addEventListener("hashchange", showView);
session.addEventListener("catalog", showView);
startUpload();
startSession();
