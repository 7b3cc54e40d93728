// One message of the conversation, and the headings that stand over it.

import { useContext, useState } from "preact/hooks";
import { Link, LongText, Progress, Remarks } from "../parts/controls.js";
import { classes, html } from "../parts/html.js";
import { day, minute } from "../parts/wording.js";
import { Shown, useAnswer } from "../state/answers.js";
import { arrival } from "../state/positions.js";
import { Heat, showTopic } from "./topics.js";

export function Headings({ event, before, chain, rejection }) {
  const date = day(event.timestamp);
  const isNewDay = !before || date !== day(before.timestamp) || event.session_id !== before.session_id;
  const isNewTopic = isNewDay || (event.chain_id ?? event.segment_id) !== (before.chain_id ?? before.segment_id);
  const withoutChain = rejection ? `In no topic, and still searchable: ${rejection}` : "Not in a topic yet";
  const session = `session ${event.session_id}`;
  return html`${isNewDay && html`<h3 class="day"><span>${date}</span> <${Remarks} of=${[session]} /></h3>`}
  ${
    isNewTopic &&
    html`<p class="line segment">
      ${
        chain
          ? html`<${Link} to=${showTopic(chain.id)} class="text" tabindex="-1">${chain.topic}<//>
              <${Heat} chain=${chain} />`
          : html`<small>${withoutChain}</small>`
      }
    </p>`
  }`;
}

export function Message({ event, isMarked }) {
  const id = event.event_id;
  const Text = event.is_cut ? CutText : LongText;
  const passage = isMarked && arrival.get().passage;
  const isWork = event.type !== "message";
  const remarks = [
    event.name ?? event.role,
    isWork && event.type,
    event.blob_mime_type && !event.is_cut && `with ${event.blob_mime_type}`,
    minute(event.timestamp),
  ];
  const details = [["id", id], ["agent", event.agent_id], ...Object.entries(event.metadata)];
  return html`<article class=${classes("message", event.role, isWork && "working", isMarked && "marked")}>
    <${Link} to=${{ message: id, panel: "conversation" }} isCurrent=${isMarked} data-item=${id}>
      <${Remarks} of=${remarks} />
    <//>
    <${Text} event=${event} text=${event.content} isWhole=${isMarked} passage=${passage} />
    ${isMarked && html`<${Remarks} of=${details.map(([name, value]) => `${name}: ${value}`)} />`}
  </article>`;
}

/** A list holds only the start of a very long text. The whole is fetched when it is asked for. */
function CutText({ event, text, isWhole, passage }) {
  const [isWanted, setWanted] = useState(false);
  const question = { scope: event.scope, around: event.event_id, earlier: 0, later: 0, whole: true };
  const loader = useAnswer(isWanted && "timeline", { ...useContext(Shown).owner, ...question });
  const whole = loader.answer?.events[0];
  return html`<${LongText} text=${whole?.content ?? text} isWhole=${isWhole || isWanted} passage=${passage} />
    ${isWanted && html`<${Progress} loader=${loader} what="the whole text" />`}
    ${whole?.is_cut && html`<p class="problem">The rest of this text is missing from the blob store.</p>`}
    ${
      !isWanted &&
      html`<p class="line">
        <small>That is only its start.</small>
        <button type="button" class="quiet" onClick=${() => setWanted(true)}>Load the whole text</button>
      </p>`
    }`;
}
