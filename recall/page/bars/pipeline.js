// Each stage's lag, and the dead letters.

import { useState } from "preact/hooks";
import { Dialog, More, Progress, Remarks } from "../parts/controls.js";
import { classes, html } from "../parts/html.js";
import { Scroller } from "../parts/scroller.js";
import { count, minute, number } from "../parts/wording.js";
import { useAnswer } from "../state/answers.js";
import { MORE } from "../state/lists.js";

const EVERY_MS = 4000;
const FIRST_LETTERS = 100;
const MOST_LETTERS = 5000; // in one answer of the API
const FEWER = "fewer";

export function usePipeline(tenant_id) {
  const read = async (ask, previous, wish) => {
    let limit = previous && wish !== FEWER ? previous.limit : FIRST_LETTERS;
    if (wish === MORE) limit = Math.min(3 * limit, MOST_LETTERS);
    return { ...(await ask({ limit })), limit };
  };
  return useAnswer(tenant_id && "pipeline", { tenant_id }, { read, everyMs: EVERY_MS });
}

export function Pipeline({ loader }) {
  const [isOpen, setOpen] = useState(false);
  const { answer } = loader;
  const close = () => {
    setOpen(false);
    if (answer?.limit > FIRST_LETTERS) loader.ask(FEWER); // or each poll would go on reading them all
  };
  return html`${answer && html`<${Lag} lag=${answer.lag} />`}
  ${
    answer &&
    html`<button
      id="letters"
      type="button"
      class=${classes("quiet", answer.dead_letter_count && "warning")}
      onClick=${() => setOpen(true)}
    >
      ${letterCount(answer)}
    </button>`
  }
  ${
    isOpen &&
    html`<${Dialog} title="Lag and dead letters" onClose=${close}>
      <${Progress} loader=${loader} what="the pipeline's state" />
      ${answer && html`<${Lag} lag=${answer.lag} /><${Letters} loader=${loader} />`}
    <//>`
  }`;
}

const letterCount = ({ dead_letter_count: found, all_letters_read: isAll }) =>
  isAll ? count(found, "dead letter") : `${number(found)}+ dead letters`;

function Lag({ lag }) {
  return html`<dl class="lag" title="Records that wait in each stage, of all tenants">
    ${Object.entries(lag).map(
      ([stage, records]) =>
        html`<div>
          <dt>${stage}</dt>
          <dd class=${classes(records && "warning")}>${number(records)}</dd>
        </div>`,
    )}
  </dl>`;
}

function Letters({ loader }) {
  const { dead_letters: letters, dead_letter_count: found, all_letters_read: isAll, limit } = loader.answer;
  const hasMore = letters.length < found;
  const mayAsk = hasMore && limit < MOST_LETTERS;
  const isCut = !mayAsk && (hasMore || !isAll);
  return html`<small>${hasMore && `The latest ${number(letters.length)} of `}${letterCount(loader.answer)}</small>
    <${Scroller}>
      <ol class="letters">
        ${letters.map(
          ({ id, code, reason, source, user_id, occurred_at }, at) =>
            html`<li key=${id} class="entry" data-item autofocus=${at === 0}>
              <b>${code}</b>
              <p class="text">${reason}</p>
              <${Remarks}
                of=${[user_id, `${source.topic}[${source.partition}] offset ${source.offset}`, minute(occurred_at)]}
              />
            </li>`,
        )}
      </ol>
      ${mayAsk && html`<${More} loader=${loader}>Older dead letters<//>`}
      ${isCut && html`<p class="empty"><code>memstream dlq list</code> lists the older ones.</p>`}
    <//>`;
}
