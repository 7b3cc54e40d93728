// Asking for an API key or a JWT.

import { useLayoutEffect, useState } from "preact/hooks";
import { Dialog } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { request } from "../state/api.js";
import { credential, secretIn, setSecret } from "../state/credential.js";

export function SignIn() {
  const { secret, refusal } = credential.use();
  const [isOpen, setOpen] = useState(false);
  useLayoutEffect(() => void (refusal && setOpen(true)), [refusal]);
  return html`<button id="use-key" type="button" onClick=${() => setOpen(true)}>
      ${secret && !refusal ? "Change key" : "Sign in"}
    </button>
    ${isOpen && html`<${Dialog} title="Sign in" onClose=${() => setOpen(false)}><${KeyForm} /><//>`}`;
}

function KeyForm() {
  const { secret, refusal } = credential.use();
  const [{ isChecking, problem }, setState] = useState({ problem: secret && refusal });

  function finish(form, accepted) {
    form.closest("dialog").close();
    setSecret(accepted);
  }

  /** The dialog closes only once the API has taken the key. */
  async function check(event) {
    event.preventDefault();
    if (isChecking) return;
    const form = event.target;
    setState({ isChecking: true });
    try {
      const offered = secretIn(form.elements.key.value);
      await request("GET", "access", {}, { secret: offered });
      if (form.isConnected) finish(form, offered);
    } catch (error) {
      setState({ problem: error.message });
    }
  }

  return html`<form id="sign-in" class="stack" onSubmit=${check}>
    <label for="key">API key or JWT</label>
    <input id="key" type="password" autocomplete="off" aria-invalid=${Boolean(problem)} aria-describedby="key-notes" />
    <div id="key-notes" class="stack">
      <small>A key comes from <code>memstream keys create</code>. It is kept until this tab closes.</small>
      ${problem && html`<p class="problem" role="alert">${problem}</p>`}
    </div>
    <div class="row">
      <button class="primary">${isChecking ? "Checking…" : "Use it"}</button>
      ${secret && html`<button type="button" onClick=${({ target }) => finish(target.form, "")}>Sign out</button>`}
    </div>
  </form>`;
}
