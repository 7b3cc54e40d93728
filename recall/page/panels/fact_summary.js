// A memory in a few lines, as every list shows it.

import { Link, Remarks, Tag } from "../parts/controls.js";
import { classes, html } from "../parts/html.js";
import { calendarDay, clip, count, day, minute, span } from "../parts/wording.js";

const TAG_KINDS = { active: "good", stale: "warning", flagged: "warning" };

export const CATEGORIES = ["profile", "instruction", "episode", "lesson"];

export const showFact = (id) => ({ fact: id, panel: "facts" });
export const isCurrent = (memory) => ["active", "stale"].includes(memory.status);

/** A memory with a key may have only a value. */
export const wordsOf = (memory) => memory.content || `${memory.key}: ${JSON.stringify(memory.value)}`;

export function FactLink({ memory, isOpen, ...attributes }) {
  return html`<${Link}
    to=${showFact(memory.id)}
    isCurrent=${isOpen}
    class=${classes("entry fact", !isCurrent(memory) && "ended")}
    ...${attributes}
  >
    <span class="line"><span class="text">${clip(wordsOf(memory), 300)}</span><${StateTags} memory=${memory} /></span>
    <${FactRemarks} memory=${memory} />
  <//>`;
}

export function StateTags({ memory }) {
  const status = memory.reason === "merged" ? "merged" : memory.status;
  const state = memory.contradicts.length ? "flagged" : status;
  return html`<span class="tags">
    ${memory.pinned && html`<${Tag}>pinned<//>`}
    <${Tag} kind=${TAG_KINDS[state]}>${state}<//>
  </span>`;
}

export function FactRemarks({ memory }) {
  const { speaker, category, valid_from, valid_to, refers_to, times_said, expires_at } = memory;
  const remarks = [
    speaker,
    category,
    valid_to ? `${day(valid_from)} to ${day(valid_to)}` : `since ${day(valid_from)}`,
    refers_to && `refers to ${span(calendarDay(refers_to.start), calendarDay(refers_to.end))}`,
    times_said > 1 && `said ${count(times_said, "time")}`,
    expires_at && `short-term, until ${minute(expires_at)}`,
  ];
  return html`<${Remarks} of=${remarks} />`;
}
