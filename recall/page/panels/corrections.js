// Editing, pinning, deleting and restoring a memory, and settling the pairs that it is flagged in.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Link, Progress } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { onEscape } from "../parts/keyboard.js";
import { useUserAnswer } from "../state/answers.js";
import { memoryPath } from "../state/api.js";
import { lateFailures } from "../state/commands.js";
import { CATEGORIES, FactLink, isCurrent } from "./fact_summary.js";

const CONFLICT =
  "The fact changed while you were looking at it, so nothing was saved. Read it as it is now, and try again.";

function whyItFailed(error) {
  if (error.code === "version_conflict") return CONFLICT;
  return error.mayPass && error.status !== 429 ? `${error.message} The change may still take effect.` : error.message;
}

export function LateFailures() {
  const failures = lateFailures.use();
  const dismiss = (failure) => lateFailures.set(failures.filter((other) => other !== failure));
  return failures.map(
    (failure) => html`<p class="problem line" role="alert">
      <span>A change to <${Link} to=${failure.to}>a fact<//> failed. ${whyItFailed(failure.error)}</span>
      <button type="button" class="quiet" onClick=${() => dismiss(failure)}>Dismiss</button>
    </p>`,
  );
}

export function Outcome({ commands: { progress, success, error } }) {
  return html`<div id="outcome" role="status">
    ${(progress || success) && html`<p class="tools">${progress || success}</p>`}
    ${error && html`<p class="problem text">${whyItFailed(error)}</p>`}
  </div>`;
}

/** The second click of a double click is ignored: by then, another button may be in this one's place. */
function Action({ commands, command, staysAfterwards, children, ...attributes }) {
  const send = (event) => {
    if (event.detail > 1 || commands.progress) return;
    if (!staysAfterwards) document.getElementById("open-fact").focus(); // or the focus would go with the button
    commands.send(...command);
  };
  return html`<button type="button" aria-disabled=${Boolean(commands.progress)} onClick=${send} ...${attributes}>
    ${children}
  </button>`;
}

export function Corrections({ memory, commands }) {
  const [isEditing, setEditing] = useState(null);
  const editButton = useRef();
  useLayoutEffect(() => void (isEditing === false && editButton.current?.focus()), [isEditing]);
  const { pinned, version, status } = memory;
  const path = memoryPath(memory.id);
  const edit = () => setEditing(true);
  const pinning = pinned ? "It is no longer pinned." : "It is pinned, so only a person can end it.";
  const pin = ["PATCH", path, { version, pinned: !pinned }, pinning];
  const restore = ["POST", `${path}/restore`, {}, "It is restored."];
  const remove = ["DELETE", path, {}, "It is deleted. Its text is kept, so that it can be restored."];
  const mayChange = status !== "deleted";

  if (isEditing) return html`<${Editor} memory=${memory} commands=${commands} onDone=${() => setEditing(false)} />`;
  return html`<div class="row actions">
    ${mayChange && html`<button ref=${editButton} type="button" onClick=${edit}>Edit</button>`}
    ${mayChange && html`<${Action} commands=${commands} command=${pin} staysAfterwards>${pinned ? "Unpin" : "Pin"}<//>`}
    ${!isCurrent(memory) && html`<${Action} commands=${commands} command=${restore}>Restore<//>`}
    ${mayChange && html`<${Action} commands=${commands} command=${remove} class="bad">Delete<//>`}
  </div>`;
}

function Editor({ memory, commands, onDone }) {
  // The draft is saved against the version that the person has seen, so it cannot overwrite another change unnoticed.
  const [original] = useState(memory);
  const [draft, setDraft] = useState({ content: memory.content, category: memory.category });
  const hasSeenConflict = useRef(false);
  const text = useRef();
  useLayoutEffect(() => text.current.focus(), []);

  async function save(event) {
    event.preventDefault();
    if (commands.progress) return;
    const changed = Object.entries(draft).filter(([name, value]) => value !== original[name]);
    if (!changed.length) return onDone();
    const { version } = hasSeenConflict.current ? memory : original;
    const error = await commands.send(
      "PATCH",
      memoryPath(memory.id),
      { version, ...Object.fromEntries(changed) },
      "It is saved.",
    );
    if (!error) onDone();
    hasSeenConflict.current = error?.code === "version_conflict";
  }

  const update = ({ target }) => setDraft({ ...draft, [target.name]: target.value });
  return html`<form class="stack" onSubmit=${save} onKeyDown=${onEscape(onDone)}>
    <textarea
      ref=${text}
      name="content"
      aria-label="Wording"
      dir="auto"
      rows="3"
      required=${!memory.key}
      value=${draft.content}
      onInput=${update}
    ></textarea>
    <div class="row actions">
      <select name="category" aria-label="Its category" value=${draft.category} onChange=${update}>
        ${CATEGORIES.map((category) => html`<option value=${category}>${category}</option>`)}
      </select>
      <button class="primary" aria-disabled=${Boolean(commands.progress)}>Save</button>
      <button type="button" onClick=${onDone}>Cancel</button>
    </div>
  </form>`;
}

/** Without `commands`, the pairs are only shown. */
export function FlaggedPairs({ id, commands }) {
  const loader = useUserAnswer(`${memoryPath(id)}/flagged`);
  return html`<h4>These may contradict each other</h4>
    <${Progress} loader=${loader} what="the flagged pairs" />
    ${loader.answer?.pairs.map(
      ({ earlier, later }) =>
        html`<div key=${earlier.id === id ? later.id : earlier.id} class="pair">
          <small>Earlier</small>
          <${FactLink} memory=${earlier} />
          <small>Later</small>
          <${FactLink} memory=${later} />
          ${commands && html`<${Verdicts} earlier=${earlier} later=${later} commands=${commands} />`}
        </div>`,
    )}`;
}

function Verdicts({ earlier, later, commands }) {
  const verdict = (name, success) => [
    "POST",
    `${memoryPath(earlier.id)}/resolve`,
    { other_id: later.id, verdict: name },
    success,
  ];
  const choices = {
    "The later replaces the earlier": verdict("supersedes", "The later fact has replaced the earlier."),
    "Both are true": verdict("compatible", "Both facts stay."),
    "They say the same": verdict("duplicate", "The earlier fact is merged into the later."),
    "The later is wrong": ["DELETE", memoryPath(later.id), {}, "The later fact is deleted. It can be restored."],
  };
  return html`<div class="row actions">
    ${Object.entries(choices).map(
      ([label, command]) => html`<${Action} commands=${commands} command=${command}>${label}<//>`,
    )}
  </div>`;
}
