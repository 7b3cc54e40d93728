// The page. Everything is drawn from the URL, the credential, and the API's answers to what those two ask.

import { render } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { Picker } from "./bars/picker.js";
import { Pipeline, usePipeline } from "./bars/pipeline.js";
import { SearchBox } from "./bars/search_box.js";
import { SignIn } from "./bars/sign_in.js";
import { Status } from "./bars/status.js";
import { LateFailures } from "./panels/corrections.js";
import { Memory } from "./panels/memory.js";
import { Failure, Link, quoted } from "./parts/controls.js";
import { html } from "./parts/html.js";
import { credential } from "./state/credential.js";
import { useOwner } from "./state/owner.js";
import { go, place } from "./state/place.js";

function App() {
  const { scope } = place.use();
  const { secret } = credential.use();
  const choice = useOwner();
  const { access, forbidden, tenants, tenant_id, users, owner, changes, isStored, scopes, lacksScope } = choice;
  const pipeline = usePipeline(tenant_id);
  const hasScopes = scopes.answer?.items.length > 0;
  const loaders = {
    "this user's memory": changes,
    "the users": users,
    "the tenants": tenants,
    "the scopes": scopes,
    "the pipeline's state": pipeline,
    "the page's rights": access,
  };
  const [what, failed] = Object.entries(loaders).find(([, loader]) => loader.error) ?? [];
  // With this key, nothing that was typed, opened or loaded for one user is kept for the next.
  const ownerKey = JSON.stringify([secret, owner]);

  return html`<header>
      <h1><img src="page/icon.svg" alt="" /><span>memstream</span></h1>
      <div class="pickers">
        <${Picker}
          label="Tenant"
          names=${tenants}
          chosen=${tenant_id}
          exists=${users.answer?.items.length > 0}
          onChoose=${(name) => go({ tenant_id: name })}
        />
        <${Picker}
          label="User"
          names=${users}
          chosen=${owner?.user_id}
          exists=${isStored}
          onChoose=${(name) => go({ tenant_id, user_id: name })}
        />
        ${
          (scope || hasScopes) &&
          html`<${Picker}
            label="Scope"
            names=${scopes}
            chosen=${scope}
            exists=${scope && !lacksScope}
            none="Unscoped"
            onChoose=${(name) => go({ scope: name, q_scope: null })}
          />`
        }
      </div>
      <${SearchBox} key=${ownerKey} isReady=${isStored} />
      <${Status} pipeline=${pipeline} isBlocked=${forbidden || failed} />
      <${SignIn} />
    </header>
    <main>
      <${LateFailures} />
      ${failed && html`<${Failure} error=${failed.error} what=${what} />`}
      ${
        isStored && !lacksScope
          ? html`<${Memory}
              key=${ownerKey}
              owner=${owner}
              changes=${changes.answer}
              hasScopes=${hasScopes}
              mayWrite=${access.answer.rights.includes("write")}
            />`
          : !failed && html`<p id="notice" class="empty text" role="status">${whyNothingIsShown(choice)}</p>`
      }
    </main>
    <footer><${Pipeline} loader=${pipeline} /></footer>`;
}

function whyNothingIsShown({ access, forbidden, tenant_id, users, owner, changes, lacksScope }) {
  if (credential.get().refusal) return "Sign in with an API key or a JWT to see what is remembered.";
  if (forbidden) {
    const noun = forbidden === "tenant_id" ? "tenant" : "user";
    const own = access.answer[forbidden];
    return html`This credential may not see the ${noun} ${quoted(place.get()[forbidden])}.${" "}
      <${Link} to=${{ [forbidden]: own }}>Open its own ${noun}, ${quoted(own)}<//>`;
  }
  if (lacksScope) return html`Nothing is stored in this user's scope ${quoted(place.get().scope)}.`;
  const tenant = html`the tenant ${quoted(tenant_id)}`;
  if (changes.answer) return html`Nothing is stored for the user ${quoted(owner.user_id)} in ${tenant}.`;
  if (users.answer && !owner) return html`Nothing is stored in ${tenant}. Events appear here as they arrive.`;
  return "Loading…";
}

/** A page that is half drawn could pass for a whole one. */
function Root() {
  const [error] = useErrorBoundary((thrown) => reportError(thrown));
  if (!error) return html`<${App} />`;
  return html`<p class="problem" role="alert">The page failed: ${error.message}. <a href="./">Start again</a></p>`;
}

document.getElementById("starting").remove();
render(html`<${Root} />`, document.body);
