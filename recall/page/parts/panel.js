import { useContext } from "preact/hooks";
import { Shown } from "../state/answers.js";
import { go } from "../state/place.js";
import { html } from "./html.js";
import { onEscape } from "./keyboard.js";

/** One of the page's regions. Escape calls `onClose`. */
export function Panel({ name, title, summary, tools, onClose, children }) {
  return html`<section
    id=${name}
    class="panel"
    tabindex="-1"
    aria-labelledby="${name}-title"
    onKeyDown=${onEscape(onClose)}
  >
    <div class="panel-head">
      <h2 id="${name}-title">${title}</h2>
      <small class="summary">${summary}</small>
      ${tools}
    </div>
    ${children}
  </section>`;
}

/** Says that a list is empty, and where else to look. */
export function Nothing({ children }) {
  const { hasScopes } = useContext(Shown);
  return html`<p class="empty">${children}${hasScopes && " This user has scopes, and each is shown on its own."}</p>`;
}

/** Says what a panel is narrowed to. `undo` is the change to the URL that shows everything again. */
export function Narrowing({ undo, children }) {
  return html`<div class="narrowing">
    <div>${children}</div>
    <button type="button" class="quiet" onClick=${() => go(undo)}>Show all</button>
  </div>`;
}
