// Choosing a user, searching, the pipeline's state, and keeping the three panels up to date.

import { get, post, setKey } from "./api.js";
import { button, byId, clip, count, day, make, minute } from "./dom.js";
import { Facts } from "./facts.js";
import { clearGraph, Graph } from "./graph.js";
import { Timeline } from "./timeline.js";

const POLL_MS = 1000;
const POLLS_PER_SURVEY = 4; // of the users and the pipeline, which cost more to ask for
const OTHER_USER = ""; // no user has this id

let shown = null; // the scope and its panels

const wanted = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const choose = (scope) => (location.hash = new URLSearchParams(scope));
const say = (text) => Object.assign(byId("notice"), { textContent: text, hidden: !text });

/** Returns whether it went well. */
async function guarded(work) {
  try {
    await work();
    return true;
  } catch (error) {
    if (error.status === 401 && byId("notice").hidden) byId("sign-in").showModal();
    say(error.status ? error.message : "The API does not answer. The page will go on when it does.");
    return false;
  }
}

function setOptions(select, values, chosen, extra = []) {
  const options = [...new Set([...values, chosen ?? []].flat())].map((value) => new Option(clip(value, 60), value)).concat(extra);
  const key = JSON.stringify(options.map((option) => option.value));
  if (select.dataset.key !== key) select.replaceChildren(...options); // or an open list would close
  select.dataset.key = key;
  select.value = chosen ?? OTHER_USER;
}

async function pickUser() {
  const asked = wanted();
  const users = await get("users", { tenant_id: asked.tenant_id });
  if (!asked.tenant_id && !users.user_ids.length && users.tenant_ids.some((tenant) => tenant !== users.tenant_id)) {
    return choose({ tenant_id: users.tenant_ids[0] });
  }
  const scope = { tenant_id: users.tenant_id, user_id: asked.user_id ?? shown?.scope.user_id ?? users.user_ids[0] };
  setOptions(byId("tenant"), users.tenant_ids, scope.tenant_id);
  setOptions(byId("user"), users.user_ids, scope.user_id, users.next_after ? [new Option("Another…", OTHER_USER)] : []);
  if (!scope.user_id) {
    byId("timeline").replaceChildren(make("p.empty", "Nothing is stored yet. Events appear here as they arrive."));
  } else if (!shown) {
    const showSources = (ids) => guarded(() => timeline.show(ids));
    const timeline = new Timeline(scope);
    shown = { scope, showSources, panels: { timeline, graph: new Graph(scope, showSources), facts: new Facts(scope, showSources, guarded) } };
  }
}

async function refreshPanels() {
  const current = shown;
  if (!current) return;
  const { mark } = await get("changes", current.scope);
  // The graph and an event's chain are written just after what the mark follows, so each change is read a few times.
  if (mark !== current.mark) Object.assign(current, { mark, readsLeft: 3 });
  if (!current.readsLeft) return;
  await Promise.all(Object.values(current.panels).map((panel) => panel.refresh()));
  current.readsLeft -= 1;
}

async function showPipeline() {
  const { lag, dead_letters: letters } = await get("pipeline", { tenant_id: shown?.scope.tenant_id });
  byId("lag").replaceChildren(
    ...Object.entries(lag).map(([stage, records]) => make("span", make(records ? "b.behind" : "b", records.toLocaleString()), stage)),
  );
  const box = byId("letters");
  box.classList.toggle("some", letters.length > 0);
  box.firstElementChild.textContent = count(letters.length, "dead letter");
  box.lastElementChild.replaceChildren(
    ...letters.map(({ code, reason, source, user_id, occurred_at }) =>
      make(
        "li",
        make("b", code),
        make("p.text", reason),
        make("small", [user_id, `${source.topic}[${source.partition}] offset ${source.offset}`, minute(occurred_at)].filter(Boolean).join(" · ")),
      ),
    ),
  );
}

async function search() {
  const query = byId("query").value.trim();
  const hits = byId("hits");
  if (!(shown && query)) return;
  const { showSources, panels, scope } = shown;
  const { results, degraded } = await post("search", { ...scope, query, touch: false });
  const go = (hit) => {
    hits.hidden = true;
    if (hit.kind === "memory") panels.facts.open(hit.id);
    showSources(hit.sources);
  };
  const entry = (hit) =>
    button("button", () => go(hit), make("span.tag", hit.kind), " ", make("time", day(hit.timestamp)), make("p.text", clip(hit.snippet ?? hit.content, 240)));
  hits.replaceChildren(...results.map((hit) => make("li", entry(hit))));
  if (degraded || !results.length) hits.append(make("li.empty", degraded ? "A store is down, so these may be incomplete." : "Nothing found."));
  hits.hidden = false;
}

function startAfresh() {
  for (const panel of Object.values(shown?.panels ?? {})) panel.retired = true; // its answers may still be on their way
  shown = null;
  clearGraph();
  for (const part of document.querySelectorAll("#timeline, #facts, #legend, h2 small")) part.replaceChildren();
  byId("hits").hidden = true;
  guarded(() => pickUser().then(refreshPanels)).then((ok) => ok && say(""));
}

async function poll(round = 0) {
  const surveys = round % POLLS_PER_SURVEY === 0;
  if (!document.hidden) {
    const ok = await guarded(async () => {
      if (surveys) await pickUser();
      await refreshPanels();
    });
    if (ok && surveys && (await guarded(showPipeline))) say("");
  }
  setTimeout(poll, POLL_MS, round + 1);
}

byId("tenant").onchange = ({ target }) => choose({ tenant_id: target.value });
byId("user").onchange = ({ target }) => {
  const user_id = target.value || prompt("The user's id");
  if (user_id) choose({ tenant_id: byId("tenant").value, user_id });
};
byId("search").onsubmit = (event) => {
  event.preventDefault();
  guarded(search);
};
byId("use-key").onclick = () => byId("sign-in").showModal();
byId("sign-in").onsubmit = () => {
  setKey(byId("key").value);
  startAfresh();
};
addEventListener("click", ({ target }) => byId("search").contains(target) || (byId("hits").hidden = true));
addEventListener("hashchange", startAfresh);
poll();
