// What the reader is looking at. It lives in the URL's fragment, which browsers never send to a server.

import { arrival, newEntry, returnTo } from "./positions.js";
import { createStore } from "./store.js";

const OWNER = ["tenant_id", "user_id"];
const WITHIN_SCOPE = ["topic", "about", "message", "fact"];
const NAMES = [...OWNER, "scope", "q", "q_scope", "context", ...WITHIN_SCOPE, "show", "category", "panel"];

function fromUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(NAMES.filter((name) => given.get(name)).map((name) => [name, given.get(name)]));
}

export const place = createStore(fromUrl());

/** The address with these changes, in which null removes a name. What belongs to a user or a scope stays with it. */
export function hrefTo(changes) {
  const current = place.get();
  const differs = (name) => name in changes && (changes[name] ?? undefined) !== current[name];
  let kept = NAMES;
  if (differs("scope")) kept = NAMES.filter((name) => !WITHIN_SCOPE.includes(name));
  if (differs("user_id")) kept = ["tenant_id", "panel"];
  if (differs("tenant_id")) kept = ["panel"];
  const values = NAMES.map((name) => [name, name in changes ? changes[name] : kept.includes(name) && current[name]]);
  return `#${new URLSearchParams(values.filter(([, value]) => value))}`;
}

export function go(changes) {
  const href = hrefTo(changes);
  if (href !== location.hash) history.pushState(newEntry(), "", href);
  place.set(fromUrl());
  if (changes.message) arrival.set({ isJump: true, passage: changes.passage });
}

/** Writes the tenant and the user that were chosen by default into the URL, so that a link to it shows the same. */
export function nameOwner(owner) {
  history.replaceState(history.state, "", `#${new URLSearchParams({ ...owner, ...place.get() })}`);
  place.set(fromUrl());
}

addEventListener("popstate", () => {
  const { message } = place.get();
  place.set(fromUrl());
  if (returnTo(history.state)) return;
  history.replaceState(newEntry(), "");
  if (place.get().message !== message) arrival.set({ isJump: true });
});

history.replaceState(newEntry(), "");
