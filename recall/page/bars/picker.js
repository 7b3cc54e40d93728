// Choosing a tenant, a user or a scope.

import { useState } from "preact/hooks";
import { Dialog, More } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Scroller } from "../parts/scroller.js";
import { count } from "../parts/wording.js";

const LONGEST_LABEL = 60;
const UNKNOWN = " "; // no name is blank

/**
 * `names` is the loader of the list. `chosen` joins it only if it `exists`, as when it is on a later page.
 * `none` is the label for choosing none of them, where that is a choice.
 */
export function Picker({ label, names, chosen, exists, none, onChoose }) {
  const [isBrowsing, setBrowsing] = useState(false);
  const listed = names.answer?.items ?? [];
  const options = exists && !listed.includes(chosen) ? [...listed, chosen] : listed;
  const isOption = chosen ? options.includes(chosen) : none;
  const value = isOption ? (chosen ?? "") : UNKNOWN;
  const id = label.toLowerCase();
  return html`<div class="picker">
    <label for=${id}>${label}</label>
    <select id=${id} value=${value} onChange=${({ target }) => onChoose(target.value || null)}>
      ${value === UNKNOWN && html`<option value=${UNKNOWN} disabled>–</option>`}
      ${none && html`<option value="">${none}</option>`}
      ${options.map((name) => html`<option key=${name} value=${name}>${labelOf(name)}</option>`)}
    </select>
    ${
      (names.answer?.hasMore || names.answer?.pages > 1) &&
      html`<button type="button" aria-label="More ${id}s" onClick=${() => setBrowsing(true)}>More…</button>`
    }
    ${
      isBrowsing &&
      names.answer &&
      html`<${AllNames} noun=${id} names=${names} onChoose=${onChoose} onClose=${() => setBrowsing(false)} />`
    }
  </div>`;
}

/** Ids often differ only at their ends, and a list would hide their odd spaces. */
function labelOf(name) {
  const characters = [...name.replace(/^\s|\s$|\s(?=\s)/g, "␣")];
  if (characters.length > LONGEST_LABEL) characters.splice(LONGEST_LABEL / 2, characters.length - LONGEST_LABEL, "…");
  return characters.join("");
}

function AllNames({ noun, names, onChoose, onClose }) {
  const { items, hasMore } = names.answer;
  const choose = (event, name) => {
    event.preventDefault();
    event.target.closest("dialog").close();
    onChoose(name);
  };
  return html`<${Dialog} title="Choose a ${noun}" onClose=${onClose}>
    <form class="row" onSubmit=${(event) => choose(event, event.target.elements.typed.value.trim())}>
      <input name="typed" aria-label="The ${noun}'s exact name" placeholder="Exact name" required autocomplete="off" />
      <button>Open</button>
    </form>
    <small>${hasMore ? "The first" : "All"} ${count(items.length, noun)}</small>
    <${Scroller}>
      <ul>
        ${items.map(
          (name) => html`<li key=${name}>
            <button class="entry text" data-item onClick=${(event) => choose(event, name)}>${name}</button>
          </li>`,
        )}
      </ul>
      ${hasMore && html`<${More} loader=${names}>Further ${noun}s<//>`}
    <//>
  <//>`;
}
