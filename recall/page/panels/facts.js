// The list of a user's memories, with the open one beside it.

import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { Link, More, Progress } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Narrowing, Nothing, Panel } from "../parts/panel.js";
import { Scroller } from "../parts/scroller.js";
import { number } from "../parts/wording.js";
import { useUserAnswer } from "../state/answers.js";
import { readPages } from "../state/lists.js";
import { go, place } from "../state/place.js";
import { CATEGORIES, FactLink } from "./fact_summary.js";
import { OpenFact } from "./open_fact.js";

const STATES = {
  current: "Current",
  flagged: "Flagged",
  pinned: "Pinned",
  superseded: "Superseded",
  removed: "Deleted or pruned",
};

export function Facts({ subject }) {
  const { scope, about, fact, show, category } = place.use();
  const filter = { scope, graph_id: about, include: show ?? "all", category };
  const loader = useUserAnswer("memories", { ...filter, order: "valid_from" }, { read: readPages("memories", 100) });
  const flagged = useUserAnswer("memories", { scope, include: "flagged", limit: 1 }).answer?.total;
  const { items = [], total, hasMore } = loader.answer ?? {};
  const isFiltered = about || show || category;
  useFocusOnOpenFact(fact);

  const close =
    (fact && { fact: null, panel: "facts" }) ||
    (isFiltered && { about: null, show: null, category: null, panel: "facts" });
  const toFlagged = { show: "flagged", category: null, about: null, fact: null, panel: "facts" };
  return html`<${Panel}
    name="facts"
    title="Facts"
    summary=${loader.answer && number(total)}
    tools=${flagged > 0 && html`<${Link} to=${toFlagged} class="tag warning">${number(flagged)} flagged<//>`}
    onClose=${close && (() => go(close))}
  >
    <div class="fact-views">
      <div class="fact-list">
        <div class="row tools">
          <${Filter} name="show" label="State" all="Any state" options=${Object.entries(STATES)} />
          <${Filter}
            name="category"
            label="Category"
            all="Any category"
            options=${CATEGORIES.map((one) => [one, one])}
          />
        </div>
        ${
          about &&
          html`<${Narrowing} undo=${{ about: null, panel: "facts" }}>
            Only about <b class="text">${subject}</b>${" "}
            <${Link} to=${{ panel: "conversation" }} class="when-narrow">Its messages<//>
          <//>`
        }
        <${Progress} loader=${loader} what="the facts" />
        <${Scroller} loader=${loader}>
          <ol>
            ${items.map(
              (memory) => html`<li key=${memory.id}>
                <${FactLink} memory=${memory} isOpen=${memory.id === fact} data-item=${memory.id} />
              </li>`,
            )}
          </ol>
          ${total === 0 && html`<${Nothing}>${isFiltered ? "No fact matches." : "There are no facts here yet."}<//>`}
          ${hasMore && html`<${More} loader=${loader}>Older facts (${number(total - items.length)})<//>`}
        <//>
      </div>
      ${fact && html`<${OpenFact} key=${fact} id=${fact} onClose=${() => go(close)} />`}
    </div>
  <//>`;
}

function Filter({ name, label, all, options }) {
  return html`<select
    aria-label=${label}
    value=${place.get()[name] ?? ""}
    onChange=${({ target }) => go({ [name]: target.value || null })}
  >
    <option value="">${all}</option>
    ${options.map(([value, text]) => html`<option value=${value}>${text}</option>`)}
  </select>`;
}

/** Opening a fact takes the focus there, and closing it gives the focus back. */
function useFocusOnOpenFact(fact) {
  const opener = useRef();
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (fact) {
      if (focused.isConnected) opener.current = focused;
      document.getElementById("open-fact").focus({ preventScroll: true });
    } else if (!focused.isConnected) {
      opener.current?.focus();
    }
  }, [fact]);
  // The open fact takes part of the list's room, and could hide its own row.
  useEffect(
    () => void document.querySelector(".fact-list [aria-current]")?.scrollIntoView({ block: "nearest" }),
    [fact],
  );
}
