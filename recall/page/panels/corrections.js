// Editing, pinning, deleting and restoring a memory, and settling the pairs that it is flagged in.

import { useLayoutEffect, useRef } from "preact/hooks";
import { Link, Progress } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { useUserAnswer } from "../state/answers.js";
import { memoryPath } from "../state/api.js";
import { lateFailures } from "../state/commands.js";
import { credential } from "../state/credential.js";
import { Editor, useDraft } from "./fact_editor.js";
import { FactLink, isCurrent } from "./fact_summary.js";

const CONFLICT =
  "The fact changed while you were looking at it, so nothing was saved. Read it as it is now, and try again.";

function whyItFailed(error) {
  if (error.code === "version_conflict") return CONFLICT;
  return error.mayPass && error.status !== 429 ? `${error.message} The change may still take effect.` : error.message;
}

export function LateFailures() {
  const { secret } = credential.use();
  const failures = lateFailures.use().filter((failure) => failure.secret === secret);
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
  const { draft, begin, change, discard } = useDraft(memory);
  const editButton = useRef();
  const hasEdited = useRef(false);
  useLayoutEffect(() => {
    if (draft) hasEdited.current = true;
    else if (hasEdited.current) editButton.current?.focus();
  }, [Boolean(draft)]);
  if (draft) return html`<${Editor} ...${{ memory, draft, change, discard, commands }} />`;

  const { pinned, version, status, type } = memory;
  const path = memoryPath(memory.id);
  const pinning = pinned ? "It is no longer pinned." : "It is pinned, so only a person can end it.";
  const pin = ["PATCH", path, { version, pinned: !pinned }, pinning];
  const promote = ["POST", `${path}/promote`, {}, "It is long-term now, so it does not expire."];
  const restore = ["POST", `${path}/restore`, {}, "It is restored."];
  const remove = ["DELETE", path, {}, "It is deleted. Its text is kept, so that it can be restored."];
  const mayChange = status !== "deleted";
  const expires = mayChange && type === "short-term"; // a pin would not keep it
  const mayPin = mayChange && !expires;
  return html`<div class="row actions">
    ${mayChange && html`<button ref=${editButton} type="button" onClick=${begin}>Edit</button>`}
    ${mayPin && html`<${Action} commands=${commands} command=${pin} staysAfterwards>${pinned ? "Unpin" : "Pin"}<//>`}
    ${expires && html`<${Action} commands=${commands} command=${promote}>Keep for good<//>`}
    ${!isCurrent(memory) && html`<${Action} commands=${commands} command=${restore}>Restore<//>`}
    ${mayChange && html`<${Action} commands=${commands} command=${remove} class="bad">Delete<//>`}
  </div>`;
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
