// A memory's audit trail, in words.

import { Link, LongText, More, Progress, quoted, Remarks } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { clip, minute } from "../parts/wording.js";
import { useUserAnswer } from "../state/answers.js";
import { memoryPath } from "../state/api.js";
import { readPages } from "../state/lists.js";
import { showFact, wordsOf } from "./fact_summary.js";

const ACTIONS = {
  create: "Learnt",
  reinforce: "Said again",
  update: "Changed",
  promote: "Made long-term",
  merge: "Merged",
  supersede: "Superseded",
  flag: "Flagged as doubtful",
  resolve: "Resolved",
  revise: "Revised, as a related fact changed",
  decay: "Faded",
  prune: "Pruned",
  delete: "Deleted",
  restore: "Restored",
  erase: "Lost a source to an erasure",
};

export function History({ id }) {
  const loader = useUserAnswer(`${memoryPath(id)}/audit`, {}, { read: readPages("audit", 10) });
  return html`<h4>History</h4>
    <${Progress} loader=${loader} what="its history" />
    <ol class="history">
      ${loader.answer?.items.map((entry) => html`<${Step} key=${entry.version} ...${entry} />`)}
    </ol>
    ${loader.answer?.hasMore && html`<${More} loader=${loader}>Earlier changes<//>`}`;
}

function Step({ action, actor, before, after, created_at }) {
  const isReworded = before && before.content !== after.content;
  const successor = after.superseded_by !== before?.superseded_by && after.superseded_by;
  const fate = after.reason === "merged" ? "merged" : "superseded";
  const saysSoAlready = action === "merge" || action === "supersede";
  const ending = `${saysSoAlready ? "" : `, and so ${fate}`} ${fate === "merged" ? "into" : "by"} `;
  const changes = before && action === "update" ? whatChanged(before, after) : [];
  return html`<li>
    ${changes.join(", ") || ACTIONS[action]}
    ${successor && html`${ending}<${Quotation} id=${successor} />`}
    ${
      isReworded &&
      html`<dl class="details">
        <div>
          <dt>Was</dt>
          <dd><${LongText} text=${before.content} /></dd>
        </div>
        <div>
          <dt>Became</dt>
          <dd><${LongText} text=${after.content} /></dd>
        </div>
      </dl>`
    }
    <${Remarks} of=${[minute(created_at), actor !== "system" && `by ${actor}`]} />
  </li>`;
}

function whatChanged(before, after) {
  return [
    before.content !== after.content && "Edited",
    before.pinned !== after.pinned && (after.pinned ? "Pinned" : "Unpinned"),
    before.category !== after.category && `Moved to ${after.category}`,
  ].filter(Boolean);
}

function Quotation({ id }) {
  const memory = useUserAnswer(memoryPath(id), { touch: false, deleted: true }).answer;
  return html`<${Link} to=${showFact(id)}>${memory ? quoted(clip(wordsOf(memory), 200)) : "another fact"}<//>`;
}
