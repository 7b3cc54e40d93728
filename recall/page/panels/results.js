// What a query gets: the hits of a search, or the context for a prompt. Neither counts as a read.

import { closeResults, focusSearchBox, showContext, showHits } from "../bars/search_box.js";
import { Link, More, Progress, Remarks, Tag } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Panel } from "../parts/panel.js";
import { Scroller } from "../parts/scroller.js";
import { clip, count, day, number } from "../parts/wording.js";
import { showAbout } from "../graph/links.js";
import { useUserAnswer } from "../state/answers.js";
import { MORE } from "../state/lists.js";
import { go, place } from "../state/place.js";
import { showMessage } from "./conversation.js";
import { showFact } from "./fact_summary.js";
import { showTopic } from "./topics.js";

const HITS_PER_PAGE = 20;
const MOST_HITS = 100; // in one answer of the API
const KINDS = {
  event: { label: "message", show: showMessage, name: "message" },
  memory: { label: "fact", show: showFact, name: "fact" },
  chain: { label: "topic", show: showTopic, name: "topic" },
  edge: { label: "edge", show: showAbout, name: "about" },
};

export function Results() {
  const { q, context, scope: shownScope, q_scope } = place.use();
  const scope = q_scope ?? shownScope;
  const question = { query: q, scopes: scope && [scope], touch: false };
  const [other, showOther] = context ? ["Hits", showHits] : ["Context", showContext];
  const tools = html`${q && html`<${Link} to=${showOther(q)}>${other}<//>`}
    <button type="button" class="close" aria-label="Close the results" onClick=${closeResults}>×</button>`;
  return html`<${Panel}
    name="results"
    title=${context ? "Context" : "Hits"}
    summary=${scope && "of this scope and the unscoped memory"}
    tools=${tools}
    onClose=${closeResults}
  >
    ${context && html`<${Context} question=${question} budget=${context} />`}
    ${!context && html`<${Hits} question=${question} />`}
  <//>`;
}

function Hits({ question }) {
  const read = async (ask, previous, wish, position) => {
    const loaded = previous?.limit ?? Math.max(HITS_PER_PAGE, position?.count ?? 0);
    const limit = Math.min(MOST_HITS, loaded + (wish === MORE ? HITS_PER_PAGE : 0));
    return { ...(await ask({ limit })), limit };
  };
  const loader = useUserAnswer("search", question, { method: "POST", read });
  const { results = [], degraded, limit } = loader.answer ?? {};
  const isFull = results.length >= limit;
  const backToQuery = (event) => {
    if (event.key !== "ArrowUp" || !event.target.matches("li:first-child > a")) return;
    event.preventDefault();
    focusSearchBox();
  };

  return html`<${Progress} loader=${loader} what="the hits" />
    ${degraded && html`<${Degraded} />`}
    <${Scroller} loader=${loader}>
      <ol id="hits" onKeyDown=${backToQuery}>
        ${results.map((hit) => html`<${Hit} key="${hit.kind} ${hit.id}" hit=${hit} scopes=${question.scopes} />`)}
      </ol>
      ${loader.answer && !results.length && html`<p class="empty" role="status">Nothing was found.</p>`}
      ${isFull && limit < MOST_HITS && html`<${More} loader=${loader}>More hits<//>`}
      ${isFull && limit === MOST_HITS && html`<p class="empty">A search gives only the best ${MOST_HITS} hits.</p>`}
    <//>`;
}

function Hit({ hit, scopes }) {
  const { label, show, name } = KINDS[hit.kind];
  // The panels show one scope, so an unscoped hit takes the reader out of it. The search stays in it.
  const to = { ...show(hit.id), scope: hit.scope, q_scope: hit.scope ? null : scopes?.[0], passage: hit.snippet };
  const remarks = [
    hit.name ?? hit.role,
    hit.category,
    day(hit.timestamp),
    hit.scope && `scope ${hit.scope}`,
    hit.snippet && "part of a longer text",
    !hit.relevant && "weak match",
  ];
  return html`<li>
    <${Link} to=${to} isCurrent=${place.get()[name] === hit.id} class="entry hit" data-item=${hit.id}>
      <span>
        <${Tag}>${label}<//> ${hit.contradicts.length > 0 && html`<${Tag} kind="warning">flagged<//> `}
        <${Remarks} of=${remarks} />
      </span>
      <span class="text">${hit.snippet ?? clip(hit.content, 600)}</span>
    <//>
  </li>`;
}

function Context({ question, budget }) {
  const loader = useUserAnswer("context", { ...question, max_tokens: budget }, { method: "POST" });
  const { text, tokens, degraded } = loader.answer ?? {};
  const setBudget = (event) => {
    event.preventDefault();
    go({ context: event.target.elements.budget.valueAsNumber });
  };
  return html`<form class="row tools" onSubmit=${setBudget}>
      <label for="budget">Budget in tokens</label>
      <input key=${budget} id="budget" type="number" min="1" max="200000" required defaultValue=${budget} />
      <button>Apply</button>
    </form>
    <${Progress} loader=${loader} what="the context" />
    ${degraded && html`<${Degraded} />`}
    ${
      loader.answer &&
      html`<p id="tokens" class="tools" role="status">
          <b>${count(tokens, "token")}</b> of ${number(Number(budget))}
          ${!question.query && ", as a briefing with no query"}
        </p>
        <${Scroller}><pre id="context" class="text">${text}</pre><//>`
    }`;
}

const Degraded = () => html`<p class="problem">A store is down or behind, so this may be incomplete.</p>`;
