// Read what was typed or pasted, and find the steps of a conversation.

import { api } from "./api.js";
import { el, shortened, toolName } from "./dom.js";

const ROLE = /^(user|assistant|system):[ \t]*/im;
const LOOKS_LIKE_JSON = /^(\[\s*\{|\{\s*")/;

/** A conversation's messages in Chat form, or null for plain text. */
export async function readMessages(text) {
  if (LOOKS_LIKE_JSON.test(text)) {
    const { messages } = await api("read", { body: parsed(text) });
    return messages.length ? messages : null;
  }
  const [before, ...parts] = text.split(ROLE);
  if (before) return null;
  const messages = [];
  for (let index = 0; index < parts.length; index += 2) {
    messages.push({ role: parts[index].toLowerCase(), content: parts[index + 1].trim() });
  }
  return messages;
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`This starts like JSON, but cannot be read as JSON: ${error.message}`);
  }
}

export function callsOf(message) {
  return (message?.tool_calls ?? []).map((call) => call.function.name);
}

/** For each time that the model is asked, how many messages it is sent. */
export function stepsOf(messages) {
  const steps = [];
  let wasAsked = false;
  messages.forEach((message, index) => {
    if (message.role === "assistant" && wasAsked) steps.push(index);
    wasAsked ||= message.role === "user";
  });
  if (messages.at(-1).role !== "assistant" || !steps.length) steps.push(messages.length);
  return steps;
}

export function messageRow(message) {
  const calls = callsOf(message);
  return el(
    "li",
    {},
    el("b", {}, `${message.role}: `),
    shortened(message.content ?? "", 300),
    calls.length > 0 && " calls ",
    calls.length > 0 && toolName(calls.join(", ")),
  );
}
