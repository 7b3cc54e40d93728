// One memory in full: what it says, where it came from, and what has happened to it.

import { useContext } from "preact/hooks";
import { Link, LongText, More, Progress, Remarks } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Scroller } from "../parts/scroller.js";
import { clip, day, minute, number } from "../parts/wording.js";
import { Shown, useUserAnswer } from "../state/answers.js";
import { memoryPath } from "../state/api.js";
import { useCommands } from "../state/commands.js";
import { EARLIER, LATER, readStretch } from "../state/lists.js";
import { showMessage } from "./conversation.js";
import { Corrections, FlaggedPairs, Outcome } from "./corrections.js";
import { History } from "./fact_history.js";
import { FactRemarks, StateTags, wordsOf } from "./fact_summary.js";

export function OpenFact({ id, onClose }) {
  const { mayWrite } = useContext(Shown);
  const loader = useUserAnswer(memoryPath(id), { touch: false, deleted: true });
  const commands = useCommands(id, loader);
  const memory = loader.answer;
  return html`<section id="open-fact" tabindex="-1" aria-labelledby="open-fact-title">
    <div class="panel-head">
      <h3 id="open-fact-title">Fact</h3>
      ${memory && html`<${StateTags} memory=${memory} />`}
      <button type="button" class="close" aria-label="Close the fact" onClick=${onClose}>×</button>
    </div>
    <${Outcome} commands=${commands} />
    <${Progress} loader=${loader} what="this fact" />
    ${
      memory &&
      html`<${Scroller} class="stack">
        <div class="statement"><${LongText} text=${wordsOf(memory)} /><${FactRemarks} memory=${memory} /></div>
        ${mayWrite && html`<${Corrections} memory=${memory} commands=${commands} />`}
        ${memory.contradicts.length > 0 && html`<${FlaggedPairs} id=${id} commands=${mayWrite && commands} />`}
        <${Sources} memory=${memory} />
        <${History} id=${id} />
        <${Details} memory=${memory} />
      <//>`
    }
  </section>`;
}

function Sources({ memory }) {
  const loader = useUserAnswer("timeline", { scope: memory.scope, memory_id: memory.id }, { read: readStretch(10) });
  const { events = [], earlier, later } = loader.answer ?? {};
  return html`<h4>From</h4>
    <${Progress} loader=${loader} what="its messages" />
    ${earlier > 0 && html`<${More} loader=${loader} wish=${EARLIER}>Earlier messages (${number(earlier)})<//>`}
    <ol class="stack sources">
      ${events.map(
        (event) =>
          html`<li key=${event.event_id}>
            <${Link} to=${{ ...showMessage(event.event_id), scope: memory.scope, fact: memory.id }}>
              <span class="text">${clip(event.content, 400)}</span>
              <${Remarks} of=${[event.name ?? event.role, minute(event.timestamp)]} />
            <//>
          </li>`,
      )}
    </ol>
    ${later > 0 && html`<${More} loader=${loader} wish=${LATER}>Later messages (${number(later)})<//>`}
    ${loader.answer && !events.length && html`<small>It was written directly, and came from no message.</small>`}`;
}

function Details({ memory }) {
  const periods = memory.periods.map(
    ({ valid_from, valid_to }) => `${day(valid_from)} to ${valid_to ? day(valid_to) : "now"}`,
  );
  const rows = [
    ["Id", memory.id],
    ["Scope", memory.scope],
    ["Key", memory.key],
    ["Value", memory.value && JSON.stringify(memory.value, null, 1)],
    ["Tags", memory.tags.join(", ")],
    [
      "Metadata",
      Object.entries(memory.metadata)
        .map(([name, value]) => `${name}: ${value}`)
        .join("\n"),
    ],
    ["True from", periods.length > 1 && periods.join("\n")],
    ["Importance", memory.importance.toFixed(2)],
  ];
  return html`<h4>Details</h4>
    <dl class="details">
      ${rows
        .filter(([, value]) => value)
        .map(
          ([name, value]) =>
            html`<div key=${name}>
              <dt>${name}</dt>
              <dd><${LongText} text=${value} /></dd>
            </div>`,
        )}
    </dl>`;
}
