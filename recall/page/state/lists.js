// Ways to read a long list, for the `read` of `useAnswer`. Each reads all that is on show again, so that nothing
// edited or erased stays behind.

const MOST_IN_AN_ANSWER = 1000;
const ROOM_FOR_ARRIVALS = 400;
const MOST_MESSAGES_KEPT = 400; // on each side of the reader

export const MORE = "more";

/** A list with a cursor, newest first. It gives `{ items, total, hasMore }`, and the wish `MORE` adds a page. */
export function readPages(field, pageSize) {
  return async (ask, previous, wish, position) => {
    const shown = previous?.items.length ?? 0;
    const asked = wish === MORE ? shown + pageSize : (previous?.asked ?? Math.max(pageSize, position?.count ?? 0));
    let wanted = Math.max(asked, shown);
    let page = await ask({ limit: Math.min(wanted, MOST_IN_AN_ANSWER) });
    const { total, [field]: items } = page;
    // What arrives at the top must not push out the bottom, where somebody may be reading.
    if (total > previous?.total)
      wanted = Math.max(wanted, Math.min(shown + total - previous.total, asked + ROOM_FOR_ARRIVALS));
    while (page.next_cursor && items.length < wanted) {
      page = await ask({ limit: Math.min(wanted - items.length, MOST_IN_AN_ANSWER), cursor: page.next_cursor });
      items.push(...page[field]);
    }
    const distinct = new Map(items.map((item) => [item.id ?? item.version, item])); // one may move between two pages
    return { items: [...distinct.values()], total, asked, hasMore: Boolean(page.next_cursor) };
  };
}

/** A list of names in order. It gives `{ items, hasMore }`, and the wish `MORE` adds a page. */
export function readNames(field) {
  return async (ask, previous, wish) => {
    const pages = (previous?.pages ?? 1) + Number(wish === MORE);
    const items = [];
    let after = null;
    for (let read = 0; read < pages && (after || !read); read += 1) {
      const page = await ask({ after });
      items.push(...page[field]);
      after = page.next_after;
    }
    return { items, pages, hasMore: Boolean(after) };
  };
}

export const EARLIER = "earlier";
export const LATER = "later";
export const MOVE = "move";

/**
 * A stretch of the timeline around the reader's position. The wishes `EARLIER` and `LATER` extend it by `step`, and
 * drop its far end when it grows long. `MOVE` is for a position outside it. If the position's message is not there,
 * the answer has the latest messages, and names that one as `missing`.
 */
export function readStretch(step) {
  const latest = { earlier: step - 1, later: 0 };
  return async (ask, previous, wish, position) => {
    if (previous?.events.length && wish !== MOVE) {
      const answer = await ask(extended(previous, step, wish, position));
      const isOutrun = !wish && position?.isAtEnd && !previous.later && answer.later;
      return { ...(isOutrun ? await ask(latest) : answer), missing: previous.missing };
    }
    if (!position?.id || position.isAtEnd) return ask(latest);
    try {
      return await ask({ around: position.id, earlier: step / 2, later: step / 2 });
    } catch (error) {
      if (error.code !== "not_found") throw error;
      return { ...(await ask(latest)), missing: position.id };
    }
  };
}

function extended({ events, earlier, later }, step, wish, position) {
  const reading = events.findIndex((event) => event.event_id === position?.id);
  const at = { [EARLIER]: 0, [LATER]: events.length - 1 }[wish] ?? Math.max(0, reading);
  // A stretch that reaches either end of the conversation takes in what arrives there.
  const side = (shown, isWanted, beyond) =>
    isWanted ? step : Math.min(shown, MOST_MESSAGES_KEPT) + (beyond ? 0 : step);
  return {
    around: events[at].event_id,
    near: events[at].timestamp, // in case it has been erased
    earlier: side(at, wish === EARLIER, earlier),
    later: side(events.length - 1 - at, wish === LATER, later),
  };
}
