// A user's memories. One that is open shows its history and the messages that it came from.

import { get } from "./api.js";
import { button, byId, clip, count, day, make, minute } from "./dom.js";

const PAGE = 100;
const MOST = 1000; // in one answer of the API
const MOST_SOURCES = 20;
const ACTIONS = { create: "Learnt", reinforce: "Said again", supersede: "Superseded", flag: "Flagged as doubtful" };

export class Facts {
  #view = byId("facts");
  #limit = PAGE;
  #drawn = new Map(); // by id: the element, and the version that it shows
  #memories = new Map();

  constructor(scope, onSources, guarded) {
    Object.assign(this, { scope, onSources, guarded });
  }

  async refresh() {
    const page = await get("memories", { ...this.scope, include: "all", limit: this.#limit });
    if (this.retired) return;
    const latestFirst = page.memories.toSorted((one, other) => new Date(other.valid_from) - new Date(one.valid_from));
    this.#memories = new Map(page.memories.map((memory) => [memory.id, memory]));
    this.#drawn = new Map(latestFirst.map((memory) => [memory.id, this.#fact(memory)]));
    this.#view.replaceChildren(...[...this.#drawn.values()].map(({ element }) => element));
    if (!page.memories.length) this.#view.append(make("p.empty", "No facts yet. They appear when a segment closes."));
    if (page.next_cursor && this.#limit < MOST) this.#view.append(button("button.more", () => this.#more(), "Older facts"));
    const current = page.memories.filter(isCurrent).length;
    const title = `${current} current` + (page.memories.length > current ? `, ${page.memories.length - current} ended` : "");
    document.querySelector("#memories h2 small").textContent = title + (page.next_cursor ? ", and older ones" : "");
  }

  open(memoryId) {
    const element = this.#drawn.get(memoryId)?.element;
    if (element) Object.assign(element, { open: true }).scrollIntoView({ block: "nearest" });
  }

  async #more() {
    this.#limit += PAGE;
    await this.refresh();
  }

  #fact(memory) {
    const drawn = this.#drawn.get(memory.id);
    if (drawn?.version === memory.version) return drawn;
    const state = memory.contradicts.length && isCurrent(memory) ? "flagged" : memory.status;
    const span = memory.valid_to ? `${day(memory.valid_from)} to ${day(memory.valid_to)}` : `since ${day(memory.valid_from)}`;
    const notes = [memory.speaker, memory.category, span, memory.observation_count > 1 && `said ${count(memory.observation_count, "time")}`, memory.type === "short-term" && "short-term"];
    const summary = make("summary", make("span.text", memory.content), make(`span.tag.${state}`, state), make("small", notes.filter(Boolean).join(" · ")));
    const element = make(isCurrent(memory) ? "details.fact" : "details.fact.ended", summary);
    element.ontoggle = () => element.open && this.guarded(async () => element.replaceChildren(summary, await this.#story(memory)));
    element.open = drawn?.element.open ?? false;
    return { element, version: memory.version };
  }

  async #story(memory) {
    const [{ audit }, { events }] = await Promise.all([
      get(`memories/${memory.id}/audit`, { ...this.scope, limit: 20 }),
      get("events", { ...this.scope, event_id: memory.sources.slice(-MOST_SOURCES) }),
    ]);
    const steps = audit.toReversed().map(({ action, before, after, created_at }) => {
      const successor = action === "supersede" && this.#memories.get(after.superseded_by)?.content;
      const detail = successor ? ` by “${successor}”` : before && before.content !== after.content ? `: “${after.content}”` : "";
      return make("li", make("span.text", (ACTIONS[action] ?? action[0].toUpperCase() + action.slice(1)) + detail), make("time", minute(created_at)));
    });
    const messages = events.map((event) =>
      button("button", () => this.onSources([event.event_id]), make("span.text", clip(event.content, 600)), make("time", minute(event.timestamp))),
    );
    const origin = messages.length ? messages : [make("p.soft", "A direct write, and no message.")];
    return make("div.story", make("h4", "History"), make("ol", ...steps), make("h4", "From"), ...origin);
  }
}

const isCurrent = (memory) => ["active", "stale"].includes(memory.status);
