// The messages in the order of their own time, under their days, sessions and topics.

import { useLayoutEffect, useRef } from "preact/hooks";
import { More, Progress } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Narrowing, Nothing, Panel } from "../parts/panel.js";
import { Scroller } from "../parts/scroller.js";
import { count, number } from "../parts/wording.js";
import { useUserAnswer } from "../state/answers.js";
import { EARLIER, LATER, LATEST, readStretch } from "../state/lists.js";
import { go, jumps, place } from "../state/place.js";
import { Headings, Message } from "./message.js";

const STEP = 100;
const NO_SUCH_MESSAGE = "The message that was asked for is not here. It may have been erased.";

export const showMessage = (id) => ({ message: id, topic: null, about: null, panel: "conversation" });

export function Conversation({ subject }) {
  const { scope, topic, about, message } = place.use();
  const filter = { scope, chain_id: topic, graph_id: about };
  const loader = useUserAnswer("timeline", filter, { read: readStretch(STEP, message) });
  const { events = [], chains = [], earlier, later, missing } = loader.answer ?? {};
  const chain = chains.find(({ id }) => id === topic);
  const [only, name] = topic ? ["Only the topic", chain?.topic] : ["Only about", subject];
  const undo = (topic || about) && { topic: null, about: null };
  const close = undo || (message && { message: null });

  return html`<${Panel}
    name="conversation"
    title="Conversation"
    summary=${loader.answer && count(earlier + events.length + later, "message")}
    onClose=${close && (() => go(close))}
  >
    ${undo && html`<${Narrowing} undo=${undo}>${only} <b class="text">${name}</b><//>`}
    ${message && missing === message && html`<p class="problem" role="alert">${NO_SUCH_MESSAGE}</p>`}
    <${Progress} loader=${loader} what="the messages" />
    ${loader.answer && html`<${Messages} key=${JSON.stringify(filter)} loader=${loader} marked=${message} />`}
  <//>`;
}

function Messages({ loader, marked }) {
  const { events, chains, rejected, earlier, later } = loader.answer;
  const chainsById = new Map(chains.map((chain) => [chain.id, chain]));
  const { onPlaced, goToLatest } = useScrolling(loader, marked);

  return html`<${Scroller} class="messages" growsAtEnd follows=${!later && !loader.wish} onPlaced=${onPlaced}>
      ${earlier > 0 && html`<${More} loader=${loader} wish=${EARLIER}>Earlier messages (${number(earlier)})<//>`}
      <ol>
        ${events.map(
          (event, at) =>
            html`<li key=${event.event_id}>
              <${Headings}
                event=${event}
                before=${events[at - 1]}
                chain=${chainsById.get(event.chain_id)}
                rejection=${rejected[event.segment_id]}
              />
              <${Message} event=${event} isMarked=${event.event_id === marked} />
            </li>`,
        )}
      </ol>
      ${!events.length && html`<${Nothing}>There are no messages here.<//>`}
      ${later > 0 && html`<${More} loader=${loader} wish=${LATER}>Later messages (${number(later)})<//>`}
    <//>
    <button type="button" class="to-latest" hidden=${!later} onClick=${goToLatest}>
      ${loader.wish === LATEST ? "Loading…" : `Go to the latest (${number(later)} more)`}
    </button>`;
}

/** Brings the marked message into sight, and keeps up with new ones. */
function useScrolling(loader, marked) {
  const { events, later, missing } = loader.answer;
  const goal = useRef(null);
  const seekLatest = () => {
    goal.current = LATEST;
    loader.ask(LATEST);
  };

  useLayoutEffect(() => {
    if (goal.current !== LATEST || marked) goal.current = marked && "marked";
    const isLoaded = events.some((event) => event.event_id === marked);
    if (marked && !isLoaded && missing !== marked) loader.ask({ around: marked });
    else if (loader.wish && goal.current !== LATEST) loader.ask(); // its answer would carry the reader elsewhere
  }, [marked, jumps.use()]);

  function onPlaced(box, hasFollowed) {
    if (hasFollowed && later && !goal.current) seekLatest(); // more has arrived than the stretch has room for
    if (loader.wish || !goal.current) return;
    const message = goal.current === "marked" && box.querySelector(".marked");
    if (message) bringIntoSight(message, box);
    else box.scrollTop = box.scrollHeight;
    goal.current = null;
  }

  function goToLatest() {
    document.getElementById("conversation").focus(); // or the focus would go with the button
    seekLatest();
    go({ message: null, panel: "conversation" });
  }

  return { onPlaced, goToLatest };
}

function bringIntoSight(message, scroller) {
  const [inner, outer] = [message.getBoundingClientRect(), scroller.getBoundingClientRect()];
  if (inner.top >= outer.top && inner.top < outer.bottom - Math.min(inner.height, outer.height / 2)) return;
  scroller.scrollTop += inner.top - outer.top - Math.max(8, (outer.height - inner.height) / 2);
}
