// The user's chains, each with its summary.

import { Link, More, Progress, Remarks, Tag } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Nothing, Panel } from "../parts/panel.js";
import { Scroller } from "../parts/scroller.js";
import { count, day, number, span } from "../parts/wording.js";
import { useUserAnswer } from "../state/answers.js";
import { readPages } from "../state/lists.js";
import { go, place } from "../state/place.js";

export const showTopic = (id) => ({ topic: id, about: null, message: null, panel: "conversation" });

export function Topics() {
  const { scope, topic } = place.use();
  const loader = useUserAnswer("chains", { scope }, { read: readPages("chains", 50) });
  const { items = [], total, hasMore } = loader.answer ?? {};
  return html`<${Panel}
    name="topics"
    title="Topics"
    summary=${loader.answer && number(total)}
    onClose=${topic && (() => go({ topic: null }))}
  >
    <${Progress} loader=${loader} what="the topics" />
    <${Scroller} loader=${loader}>
      <ol>
        ${items.map((chain) => html`<${Topic} key=${chain.id} chain=${chain} isCurrent=${chain.id === topic} />`)}
      </ol>
      ${total === 0 && html`<${Nothing}>No topics yet. One appears when a stretch of conversation ends.<//>`}
      ${hasMore && html`<${More} loader=${loader}>Older topics (${number(total - items.length)})<//>`}
    <//>
  <//>`;
}

function Topic({ chain, isCurrent }) {
  return html`<li>
    <${Link} to=${showTopic(chain.id)} isCurrent=${isCurrent} class="entry topic" data-item=${chain.id}>
      <span class="line"><b class="text">${chain.topic}</b><${Heat} chain=${chain} /></span>
      <span class="text">${chain.summary}</span>
      <${Remarks} of=${[count(chain.event_count, "message"), span(day(chain.started_at), day(chain.last_event_at))]} />
    <//>
  </li>`;
}

export function Heat({ chain }) {
  if (chain.status === "archived") return html`<${Tag}>archived<//>`;
  const style = { "--heat": `${Math.min(100, 100 * chain.heat)}%` };
  return html`<small class="heat" style=${style}>heat ${chain.heat.toFixed(2)}</small>`;
}
