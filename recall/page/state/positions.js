// Where the reader is in each list. Every entry of the browser's history has its own copy, so Back returns there.
// A position has the `id` of the first item in sight, its `offset` from the top, and the `count` of items loaded.
// One with only an `id` asks for that item to be brought into sight.

import { createStore } from "./store.js";

export const AT_END = { isAtEnd: true };

/** It is set when lists should go to their positions. After a link to a message, it has `isJump` and any `passage`. */
export const arrival = createStore({});

const byEntry = new Map();
let positions = {}; // by the question that the list answers

export const positionIn = (question) => positions[question];

export function setPosition(question, position) {
  positions[question] = position;
}

/** Returns the state for a new entry of the history, which starts from the present positions. */
export function newEntry() {
  const entry = Math.random(); // a counter would give an old entry's number again after a reload
  positions = { ...positions };
  byEntry.set(entry, positions);
  return { entry };
}

/** Returns whether this entry has positions. One for a typed address has none, nor has one from before a reload. */
export function returnTo(state) {
  if (!byEntry.has(state?.entry)) return false;
  positions = byEntry.get(state.entry);
  arrival.set({});
  return true;
}
