// What an action led to. It is shown at the bottom of the window, wherever the page is scrolled.

import { byId, el, setEnabled } from "./dom.js";

function show(place, text, ...buttons) {
  const close = el("button", { onclick: () => place.replaceChildren() }, "Close");
  place.replaceChildren(el("span", {}, text), ...buttons, close);
}

export function complain(error) {
  show(byId("error"), error.message);
}

/** Confirm a change. `undo`, if given, takes it back. */
export function announce(text, undo) {
  const buttons = undo ? [button("Undo", undo)] : [];
  show(byId("notice"), text, ...buttons);
}

/** An event handler that shows its step's failure. */
export function handler(step) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    byId("error").replaceChildren();
    try {
      await step(event);
    } catch (error) {
      complain(error);
    }
  };
}

/** Run a change when a button is pressed, once however often it is pressed meanwhile. */
export function onPress(element, change) {
  const run = handler(change);
  element.onclick = async (event) => {
    event.preventDefault();
    // The second click of a double click may land on a row that has moved under the pointer.
    if (event.detail > 1 || element.ariaDisabled === "true") return;
    setEnabled(element, false);
    await run(event);
    setEnabled(element, true);
  };
  return element;
}

export function button(label, change, spokenLabel = null) {
  return onPress(el("button", { type: "button", ariaLabel: spokenLabel }, label), change);
}
