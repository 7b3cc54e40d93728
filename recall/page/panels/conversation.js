// The messages in the order of their own time, under their days, sessions and topics.

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { More, Progress } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Narrowing, Nothing, Panel } from "../parts/panel.js";
import { Scroller } from "../parts/scroller.js";
import { count, number } from "../parts/wording.js";
import { useUserAnswer } from "../state/answers.js";
import { EARLIER, LATER, MOVE, readStretch } from "../state/lists.js";
import { go, place } from "../state/place.js";
import { arrival, AT_END, positionIn, setPosition } from "../state/positions.js";
import { Headings, Message } from "./message.js";

const STEP = 100;
const NO_SUCH_MESSAGE = "The message that was asked for is not here. It may have been erased.";

export const showMessage = (id) => ({ message: id, topic: null, about: null, panel: "conversation" });

export function Conversation({ subject }) {
  const { scope, topic, about, message } = place.use();
  const loader = useUserAnswer("timeline", { scope, chain_id: topic, graph_id: about }, { read: readStretch(STEP) });
  const { events = [], chains = [], rejected, earlier, later, missing } = loader.answer ?? {};
  useArrivals(loader, message);

  const chainsById = new Map(chains.map((chain) => [chain.id, chain]));
  const topicName = loader.answer ? (chainsById.get(topic)?.topic ?? "that is no longer stored") : "…";
  const [only, name] = topic ? ["Only the topic", topicName] : ["Only about", subject];
  const undo = (topic || about) && { topic: null, about: null };
  const close = undo || (message && { message: null });
  const isMissing = message && missing === message && !events.some((event) => event.event_id === message);

  function goToLatest() {
    document.getElementById("conversation").focus(); // or the focus would go with the button
    go({ message: null, panel: "conversation" });
    setPosition(loader.question, AT_END);
    arrival.set({});
  }

  return html`<${Panel}
    name="conversation"
    title="Conversation"
    summary=${loader.answer && count(earlier + events.length + later, "message")}
    onClose=${close && (() => go(close))}
  >
    ${undo && html`<${Narrowing} undo=${undo}>${only} <b class="text">${name}</b><//>`}
    ${isMissing && html`<p class="problem" role="alert">${NO_SUCH_MESSAGE}</p>`}
    <${Progress} loader=${loader} what="the messages" />
    <${Scroller} loader=${loader} class="messages" growsAtEnd reachesEnd=${later === 0 && !loader.wish}>
      ${earlier > 0 && html`<${More} loader=${loader} wish=${EARLIER}>Earlier messages (${number(earlier)})<//>`}
      <ol>
        ${events.map(
          (event, at) => html`<li key=${event.event_id}>
            <${Headings}
              event=${event}
              before=${events[at - 1]}
              chain=${chainsById.get(event.chain_id)}
              rejection=${rejected[event.segment_id]}
            />
            <${Message} event=${event} isMarked=${event.event_id === message} />
          </li>`,
        )}
      </ol>
      ${loader.answer && !events.length && html`<${Nothing}>There are no messages here.<//>`}
      ${later > 0 && html`<${More} loader=${loader} wish=${LATER}>Later messages (${number(later)})<//>`}
    <//>
    <button type="button" class="to-latest" hidden=${!later && loader.wish !== MOVE} onClick=${goToLatest}>
      ${loader.wish === MOVE ? "Loading…" : `Go to the latest (${number(later ?? 0)} more)`}
    </button>
  <//>`;
}

/** Makes a message that was jumped to the reader's position, and loads the stretch that the position lies in. */
function useArrivals(loader, marked) {
  const arrived = arrival.use();
  // This cannot wait for an effect: a new loader's first read starts in one, and goes by the position.
  useMemo(() => {
    if (marked && (arrived.isJump || !positionIn(loader.question))) setPosition(loader.question, { id: marked });
  }, [loader, arrived]);

  const seen = useRef();
  useLayoutEffect(() => {
    const isNewLoader = seen.current !== loader;
    seen.current = loader;
    if (isNewLoader) return;
    const { id, isAtEnd } = positionIn(loader.question) ?? AT_END;
    const { events = [], later } = loader.answer ?? {};
    if (isAtEnd ? later !== 0 : !events.some((event) => event.event_id === id)) loader.ask(MOVE);
    else if (loader.wish) loader.ask(); // the answer that is on its way would carry the reader elsewhere
  }, [loader, arrived]);
}
