// A list is one stop for Tab, and the arrow keys move within it.

const STEPS = {
  ArrowDown: 1,
  ArrowRight: 1,
  ArrowUp: -1,
  ArrowLeft: -1,
  PageDown: 10,
  PageUp: -10,
  Home: -Infinity,
  End: Infinity,
};

export function moveFocus(event, items) {
  const at = items.indexOf(event.target);
  if (at < 0 || !(event.key in STEPS) || event.altKey || event.ctrlKey || event.metaKey || event.defaultPrevented)
    return;
  event.preventDefault();
  const next = items[Math.max(0, Math.min(items.length - 1, at + STEPS[event.key]))];
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** `preferred` is where Tab enters the list, unless the focus is in it already. */
export function keepOneTabStop(items, preferred = items[0]) {
  const stop = items.includes(document.activeElement) ? document.activeElement : preferred;
  for (const item of items) {
    const wanted = item === stop ? "0" : "-1";
    if (item.getAttribute("tabindex") !== wanted) item.setAttribute("tabindex", wanted);
  }
}

/** Returns a handler for `onKeyDown`. The innermost one that has something to close takes the key. */
export const onEscape = (close) => (event) => {
  if (event.key !== "Escape" || event.isComposing || event.defaultPrevented || !close) return;
  event.preventDefault();
  close();
};
