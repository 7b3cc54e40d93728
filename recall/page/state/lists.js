// Ways to read a long list, for the `read` of `useAnswer`. Each reads all that is on show again, so that nothing
// edited or erased stays behind.

const MOST_IN_AN_ANSWER = 1000;
const ROOM_FOR_ARRIVALS = 400;
const MOST_MESSAGES = 500;

export const MORE = "more";

/** A list with a cursor, newest first. It gives `{ items, total, hasMore }`, and the wish `MORE` adds a page. */
export function readPages(field, pageSize) {
  return async (ask, previous, wish) => {
    const shown = previous?.items.length ?? 0;
    const asked = wish === MORE ? shown + pageSize : (previous?.asked ?? pageSize);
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
export const LATEST = "latest";

/**
 * A stretch of the timeline. The wishes `EARLIER` and `LATER` extend it by `step`, and drop its far end when it grows
 * long. `LATEST` and `{ around: eventId }` move it. If that event is not there, the answer names it as `missing`.
 */
export function readStretch(step, startAround) {
  return async (ask, previous, wish) => {
    const sought = wish?.around ?? (previous || wish ? null : startAround);
    const latest = { earlier: step - 1, later: 0 };
    let fields = latest;
    if (sought) fields = { around: sought, earlier: step / 2, later: step / 2 };
    else if (previous?.events.length && wish !== LATEST) fields = extended(previous, step, wish);
    try {
      return { ...(await ask(fields)), missing: wish ? undefined : previous?.missing };
    } catch (error) {
      if (error.status !== 404) throw error;
      return { ...(await ask(latest)), missing: sought };
    }
  };
}

function extended({ events, earlier, later }, step, wish) {
  const kept = Math.min(events.length, MOST_MESSAGES - step) - 1;
  if (wish === EARLIER) return { around: events[0].event_id, earlier: step, later: kept };
  if (wish === LATER) return { around: events.at(-1).event_id, earlier: kept, later: step };
  // The first message stays the first, unless it was the first of all. New ones join a stretch that reaches the end.
  const room = later ? events.length - 1 : Math.max(MOST_MESSAGES, events.length);
  return { around: events[0].event_id, earlier: earlier ? 0 : step, later: Math.min(room, MOST_IN_AN_ANSWER) };
}
