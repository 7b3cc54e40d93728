// Small pieces that every panel uses.

import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { MORE } from "../state/lists.js";
import { go, hrefTo } from "../state/place.js";
import { html } from "./html.js";
import { clip, count } from "./wording.js";

const LONG_TEXT = 700;

/** A real link, so it can be copied or opened in another tab. `to` is what it changes in the URL. */
export function Link({ to, isCurrent, children, ...attributes }) {
  const follow = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  };
  return html`<a href=${hrefTo(to)} aria-current=${isCurrent ? "true" : null} onClick=${follow} ...${attributes}>
    ${children}
  </a>`;
}

/** Says that a loader has no answer yet, or why its last read failed. */
export function Progress({ loader, what }) {
  if (loader.error) return html`<${Failure} error=${loader.error} what=${what} />`;
  return !loader.answer && html`<p class="empty" role="status">Loading ${what}…</p>`;
}

export function Failure({ error, what }) {
  return html`<p class="problem" role="alert">
    Could not load ${what}. <span class="text">${error.message}</span>${error.mayPass && " The page keeps trying."}
  </p>`;
}

/** It stays enabled while it waits, since a disabled button loses the focus. */
export function More({ loader, wish = MORE, children }) {
  const isWaiting = loader.wish === wish;
  return html`<button type="button" class="more" onClick=${() => isWaiting || loader.ask(wish)}>
    ${isWaiting ? "Loading…" : children}
  </button>`;
}

/** A `passage` of the whole text is highlighted. */
export function LongText({ text, isWhole, passage }) {
  const [choice, choose] = useState(null);
  const showsAll = choice ?? isWhole;
  return html`<p class="text">${showsAll ? highlighted(text, passage) : clip(text, LONG_TEXT)}</p>
    ${
      text.length > LONG_TEXT &&
      html`<button type="button" class="quiet" aria-expanded=${Boolean(showsAll)} onClick=${() => choose(!showsAll)}>
        ${showsAll ? "Show less" : `Show all ${count(text.length, "character")}`}
      </button>`
    }`;
}

function highlighted(text, passage) {
  const at = passage ? text.indexOf(passage) : -1;
  return at < 0 ? text : html`${text.slice(0, at)}<mark>${passage}</mark>${text.slice(at + passage.length)}`;
}

/** Short remarks in one line. Each is isolated, so a right-to-left name cannot reorder the others. */
export function Remarks({ of }) {
  return html`<small>${of.filter(Boolean).map((remark, at) => html`${at > 0 && " · "}<bdi>${remark}</bdi>`)}</small>`;
}

export const quoted = (text) => html`“<bdi>${text}</bdi>”`;

export const Tag = ({ kind = "", children }) => html`<span class="tag ${kind}">${children}</span>`;

/** It is open for as long as it is drawn. The browser closes it on Escape, and gives the focus back. */
export function Dialog({ title, onClose, children }) {
  const dialog = useRef();
  const titleId = useId();
  useLayoutEffect(() => dialog.current.showModal(), []);
  return html`<dialog ref=${dialog} aria-labelledby=${titleId} onClose=${onClose}>
    <h2 id=${titleId}>${title}</h2>
    ${children}
    <button type="button" class="close" aria-label="Close" onClick=${() => dialog.current.close()}>×</button>
  </dialog>`;
}
