// One user's memory, in four panels. A narrow screen shows one of them at a time.

import { useEffect, useLayoutEffect, useMemo, useReducer, useRef } from "preact/hooks";
import { NO_RESULTS } from "../bars/search_box.js";
import { Graph, nameOf } from "../graph/graph.js";
import { Link } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { onEscape } from "../parts/keyboard.js";
import { Shown, useUserAnswer } from "../state/answers.js";
import { go, place } from "../state/place.js";
import { Conversation } from "./conversation.js";
import { Facts } from "./facts.js";
import { Results } from "./results.js";
import { Topics } from "./topics.js";

const AGEING_MS = 60_000; // heat cools and short-term memories expire, with no change that the API would report

export function Memory({ owner, changes, hasScopes, mayWrite }) {
  const [refreshes, refresh] = useReducer((count) => count + 1, 0);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || refresh(), AGEING_MS);
    return () => clearInterval(timer);
  }, []);
  const revision = `${changes.mark} ${refreshes}`;
  const shown = useMemo(
    () => ({ owner, hasScopes, mayWrite, revision, erasures: changes.erasures, noteWrite: refresh }),
    [revision, hasScopes],
  );
  // The same element spares the panels a redraw when only the header has something new.
  return useMemo(() => html`<${Shown.Provider} value=${shown}><${Panels} /><//>`, [shown]);
}

function Panels() {
  const here = place.use();
  const graph = useUserAnswer("graph", { scope: here.scope, regroup: true });
  const subject = here.about && nameOf(here.about, graph.answer);
  const hasResults = Boolean(here.q || here.context);
  const tabs = {
    side: hasResults ? "Results" : "Topics",
    conversation: "Conversation",
    graph: "Graph",
    facts: "Facts",
  };
  const front = Object.hasOwn(tabs, here.panel) ? here.panel : likeliestPanel(here);
  useEscapeAnywhere();
  useFocusInSight(front === "side" ? (hasResults ? "results" : "topics") : front);

  return html`<nav aria-label="Panels">
      ${Object.entries(tabs).map(
        ([name, label]) => html`<${Link} to=${{ panel: name }} isCurrent=${name === front}>${label}<//>`,
      )}
    </nav>
    <div class="panels" data-front=${front}>
      <${Topics} />
      ${hasResults && html`<${Results} />`}
      <${Conversation} subject=${subject} />
      <${Graph} key=${here.scope} loader=${graph} />
      <${Facts} subject=${subject} />
    </div>`;
}

function likeliestPanel({ fact, about, message, topic, q, context }) {
  if (fact || about) return "facts";
  return (q || context) && !(message || topic) ? "side" : "conversation";
}

/** An Escape that no panel or dialog has taken closes what was most likely opened last. */
function useEscapeAnywhere() {
  useEffect(() => {
    const listener = (event) => {
      const closings = [{ fact: null }, NO_RESULTS, { topic: null, about: null }];
      const closing = closings.find((changes) => Object.keys(changes).some((name) => place.get()[name]));
      if (!document.querySelector("dialog[open]")) onEscape(closing && (() => go(closing)))(event);
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

/** Following a link can hide or remove it. The focus then goes to the panel that the link led to. */
function useFocusInSight(panelId) {
  const focused = useRef();
  focused.current = document.activeElement;
  useLayoutEffect(() => {
    const isLost =
      document.activeElement === document.body || !document.activeElement.checkVisibility({ visibilityProperty: true });
    if (isLost && focused.current !== document.body) document.getElementById(panelId).focus();
  });
}
