// Small helpers for the page. Tools' and users' text reaches it only as text nodes, through `el`.

export const byId = (id) => document.getElementById(id);

/** An element with these properties and children. Children that are false or null are left out. */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const quiet = (...children) => el("p", { className: "quiet" }, ...children);
export const toolName = (name) => el("b", { className: "name" }, name);
export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function counted(count, singular, plural = `${singular}s`) {
  return `${number(count)} ${count === 1 ? singular : plural}`;
}

export function when(time) {
  return new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
}

export function shortened(text, most) {
  const characters = [...text];
  if (characters.length <= most) return text;
  return `${characters.slice(0, most).join("")}…`;
}

/** Unlike `disabled`, this lets a button keep the focus. */
export function setEnabled(button, isEnabled) {
  button.ariaDisabled = String(!isEnabled);
}

/** Replace a list's rows. If one had the focus, it goes to its successor or else to the list. */
export function replaceRows(list, rows) {
  const focused = [...list.children].findIndex((row) => row.contains(document.activeElement));
  list.replaceChildren(...rows);
  if (focused < 0) return;
  list.tabIndex = -1;
  const successor = rows[Math.min(focused, rows.length - 1)];
  (successor?.querySelector("button") ?? list).focus();
}

/** Keeps a slow answer from replacing a newer one. `start` gives a test for being the newest. */
export class Latest {
  #turn = 0;

  start() {
    const turn = ++this.#turn;
    return () => turn === this.#turn;
  }
}
