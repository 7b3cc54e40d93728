import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../parts/html.js";
import { onEscape } from "../parts/keyboard.js";
import { go, place } from "../state/place.js";

const DEFAULT_TOKENS = 2000;

export const NO_RESULTS = { q: null, q_scope: null, context: null };
export const showHits = (q) => ({ q, context: null, panel: "side" });
export const showContext = (q) => ({ q, context: place.get().context ?? DEFAULT_TOKENS, panel: "side" });
export const focusSearchBox = () => document.getElementById("query").focus();

export function closeResults() {
  go(NO_RESULTS);
  focusSearchBox();
}

export function SearchBox({ isReady }) {
  const { q, context } = place.use();
  const input = useRef();
  useLayoutEffect(() => void (input.current.value = q ?? ""), [q]);

  const submit = (event) => {
    event.preventDefault();
    const show = event.submitter?.name === "context" ? showContext : showHits;
    go({ ...show(input.current.value.trim()), q_scope: null });
  };
  const onKeyDown = (event) => {
    onEscape((q || context) && closeResults)(event);
    if (event.key !== "ArrowDown" || event.isComposing) return;
    event.preventDefault();
    document.querySelector("#results [data-item]")?.focus();
  };
  return html`<form id="search" class="row" role="search" onSubmit=${submit}>
    <input
      ref=${input}
      id="query"
      type="search"
      aria-label="Query"
      placeholder="Search this user's memory"
      autocomplete="off"
      disabled=${!isReady}
      onKeyDown=${onKeyDown}
    />
    <button disabled=${!isReady}>Search</button>
    <button name="context" disabled=${!isReady} title="Preview the context that this query would get">Context</button>
  </form>`;
}
