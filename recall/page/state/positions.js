// Where the reader is in each list. Every entry of the browser's history has its own copy, so Back returns there.
// A position has the `id` of the first item in sight, its `offset` from the top, and the `count` of items loaded.
// One with only an `id` asks for that item to be brought into sight.

import { createStore } from "./store.js";

const SAVE_AFTER_MS = 400; // browsers limit how often the history may be written

export const AT_END = { isAtEnd: true };

/** It is set when lists should go to their positions. After a link to a message, it has `isJump` and any `passage`. */
export const arrival = createStore({});

let positions = {}; // by the question that the list answers
let saving;

export const positionIn = (question) => positions[question];

export function setPosition(question, position) {
  positions[question] = position;
  clearTimeout(saving);
  saving = setTimeout(savePositions, SAVE_AFTER_MS);
}

export function savePositions() {
  clearTimeout(saving);
  history.replaceState({ positions }, "");
}

/** Returns whether this entry of the history had any. One for a typed address has none. */
export function restorePositions() {
  clearTimeout(saving);
  if (!history.state) return false;
  positions = { ...history.state.positions };
  arrival.set({});
  return true;
}
