// Changing a memory's wording or its category.

import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../parts/html.js";
import { onEscape } from "../parts/keyboard.js";
import { Shown } from "../state/answers.js";
import { memoryPath } from "../state/api.js";
import { createStore } from "../state/store.js";
import { CATEGORIES } from "./fact_summary.js";

const FIELDS = ["content", "category"];

// By memory id. Kept out here, a draft outlasts the closing of its fact, and a new sign-in.
const drafts = createStore({});

/** A draft has its `FIELDS`, and `seen`: the memory as it was when the draft was begun. */
export function useDraft(memory) {
  const { erasures } = useContext(Shown);
  const kept = drafts.use()[memory.id];
  const mayHoldErasedText = kept && kept.erasures !== erasures && kept.seen.content !== memory.content;
  const put = (draft) => drafts.set({ ...drafts.get(), [memory.id]: draft });
  return {
    draft: mayHoldErasedText ? undefined : kept,
    begin: () => put({ content: memory.content, category: memory.category, seen: memory, erasures }),
    change: (fields) => put({ ...drafts.get()[memory.id], ...fields }),
    discard: () => put(undefined),
  };
}

export function Editor({ memory, draft, change, discard, commands }) {
  const hasSeenConflict = useRef(false);
  const text = useRef();
  useLayoutEffect(() => text.current.focus(), []);
  const isBusy = Boolean(commands.progress);

  function cancel() {
    if (!isBusy) commands.clear();
    discard();
  }

  async function save(event) {
    event.preventDefault();
    if (isBusy) return;
    const changed = FIELDS.filter((name) => draft[name] !== draft.seen[name] && draft[name] !== memory[name]);
    if (!changed.length) return cancel();
    // The old version makes the API refuse, so that another person's edit is not overwritten unnoticed.
    const isUnnoticed = !hasSeenConflict.current && FIELDS.some((name) => draft.seen[name] !== memory[name]);
    const fields = Object.fromEntries(changed.map((name) => [name, draft[name]]));
    const { version } = isUnnoticed ? draft.seen : memory;
    const error = await commands.send("PATCH", memoryPath(memory.id), { version, ...fields }, "It is saved.");
    hasSeenConflict.current = error?.code === "version_conflict";
    if (!error) discard();
  }

  const update = ({ target }) => change({ [target.name]: target.value });
  return html`<form class="stack" onSubmit=${save} onKeyDown=${onEscape(cancel)}>
    <textarea
      ref=${text}
      name="content"
      aria-label="Wording"
      dir="auto"
      rows="3"
      required=${!memory.key}
      readonly=${isBusy}
      value=${draft.content}
      onInput=${update}
    />
    <div class="row actions">
      <select name="category" aria-label="Its category" disabled=${isBusy} value=${draft.category} onChange=${update}>
        ${CATEGORIES.map((category) => html`<option value=${category}>${category}</option>`)}
      </select>
      <button class="primary" aria-disabled=${isBusy}>Save</button>
      <button type="button" onClick=${cancel}>Cancel</button>
    </div>
  </form>`;
}
