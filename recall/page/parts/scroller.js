// A scrolling list that keeps the reader's place. Each of its items has the attribute `data-item`, with its id.

import { Component, createRef } from "preact";
import { arrival, AT_END, positionIn, setPosition } from "../state/positions.js";
import { classes, html } from "./html.js";
import { keepOneTabStop, moveFocus } from "./keyboard.js";

const NEAR_THE_END = 24;

/**
 * A list grows at its top. With `growsAtEnd` it starts at its end, and while it `reachesEnd` it follows what arrives.
 * With a `loader`, it remembers its position in that loader's answer, and returns there after Back.
 */
export function Scroller(props) {
  return html`<${List} key=${props.loader?.question} arrival=${arrival.use()} ...${props} />`;
}

class List extends Component {
  #box = createRef();
  #lastFocused = null;
  #isSeeking = true; // it has yet to reach its position

  componentDidMount() {
    this.#seek();
    this.#noteWhereReaderIs();
  }

  getSnapshotBeforeUpdate(previous) {
    const box = this.#box.current;
    const hasFocus = box.contains(document.activeElement);
    return {
      hasFocus,
      landmarks: this.#inSight().map((item) => [item, this.#offsetOf(item)]),
      staysAtTop: !previous.growsAtEnd && box.scrollTop === 0 && !hasFocus && !this.#isSelecting(),
      staysAtEnd: this.#isFollowing(previous),
    };
  }

  componentDidUpdate(previous, _state, { hasFocus, landmarks, staysAtTop, staysAtEnd }) {
    const box = this.#box.current;
    this.#isSeeking ||= previous.arrival !== this.props.arrival || !landmarks.length;
    if (staysAtEnd) box.scrollTop = box.scrollHeight;
    else if (!staysAtTop) this.#undoShift(landmarks);
    if (this.#isSeeking) this.#seek();

    // A button that loads more is carried out of sight by what it loads, or goes altogether.
    const focused = document.activeElement;
    const isLost = focused === document.body || (this.#buttons().includes(focused) && !this.#isInSight(focused));
    if (hasFocus && isLost) (this.#inSight()[0] ?? box).focus({ preventScroll: true });
    this.#noteWhereReaderIs();
  }

  /** The median, since one item may have moved elsewhere in the list, and the reader should not go with it. */
  #undoShift(landmarks) {
    const kept = landmarks.filter(([item]) => item.isConnected);
    const shifts = kept.map(([item, offset]) => this.#offsetOf(item) - offset).sort((one, other) => one - other);
    const shift = shifts[Math.floor(shifts.length / 2)];
    if (Math.abs(shift) >= 1) this.#box.current.scrollTop += shift; // setting it at all would end a smooth scroll
  }

  #seek() {
    const { loader, growsAtEnd } = this.props;
    if (loader && (!loader.answer || loader.wish)) return;
    this.#isSeeking = false;
    const box = this.#box.current;
    const position = loader && positionIn(loader.question);
    const item = position && !position.isAtEnd && this.#items().find((one) => one.dataset.item === position.id);
    if (item && "offset" in position) box.scrollTop += this.#offsetOf(item) - position.offset;
    else if (item) this.#bringIntoSight(item.parentElement.querySelector("mark") ?? item.parentElement);
    else if (growsAtEnd) box.scrollTop = box.scrollHeight;
  }

  #bringIntoSight(element) {
    const box = this.#box.current;
    const [offset, { height }] = [this.#offsetOf(element), element.getBoundingClientRect()];
    if (offset >= 0 && offset < box.clientHeight - Math.min(height, box.clientHeight / 2)) return;
    box.scrollTop += offset - Math.max(8, (box.clientHeight - height) / 2);
  }

  #noteWhereReaderIs = () => {
    const items = this.#items();
    const inSight = this.#inSight();
    if (this.props.loader && inSight.length && !this.#isSeeking) {
      const position = { id: inSight[0].dataset.item, offset: this.#offsetOf(inSight[0]), count: items.length };
      setPosition(this.props.loader.question, { ...position, ...(this.#isFollowing(this.props) && AT_END) });
    }
    // Tab enters the list at something that is in sight, so that it does not scroll the list.
    if (items.includes(document.activeElement)) this.#lastFocused = document.activeElement;
    const entry = inSight.find((item) => item === this.#lastFocused) ?? inSight.find((item) => item.ariaCurrent);
    keepOneTabStop(items, entry ?? inSight[0]);
    for (const button of this.#buttons()) button.tabIndex = this.#isInSight(button) ? 0 : -1;
    this.#box.current.tabIndex = items.length ? -1 : 0;
  };

  /** Somebody who has selected, focused or marked something at the end is reading it, and it must not scroll away. */
  #isFollowing({ reachesEnd }) {
    const box = this.#box.current;
    if (!reachesEnd || box.scrollHeight - box.scrollTop - box.clientHeight > NEAR_THE_END) return false;
    return !this.#isSelecting() && !this.#inSight().some((item) => item.ariaCurrent || item === document.activeElement);
  }

  #isSelecting = () => !getSelection().isCollapsed && this.#box.current.contains(getSelection().anchorNode);
  #items = () => [...this.#box.current.querySelectorAll("[data-item]")];
  #buttons = () => [...this.#box.current.querySelectorAll(":scope:has([data-item]) > .more")];
  #offsetOf = (element) => element.getBoundingClientRect().top - this.#box.current.getBoundingClientRect().top;
  #isInSight = (element) => this.#offsetOf(element) > -1 && this.#offsetOf(element) < this.#box.current.clientHeight;

  /** The items that start in sight, or else the nearest one. */
  #inSight() {
    const items = this.#items();
    const { top, bottom } = this.#box.current.getBoundingClientRect();
    const firstBelow = (y) => partitionPoint(items, (item) => item.getBoundingClientRect().top < y);
    const [start, end] = [firstBelow(top - 1), firstBelow(bottom)];
    return start < end ? items.slice(start, end) : items.slice(Math.max(0, start - 1)).slice(0, 1);
  }

  render({ class: className, children }) {
    const moveAmongItems = (event) => moveFocus(event, [...this.#box.current.querySelectorAll("[data-item], .more")]);
    return html`<div
      ref=${this.#box}
      class=${classes("scroller", className)}
      onKeyDown=${moveAmongItems}
      onFocusIn=${this.#noteWhereReaderIs}
      onScroll=${this.#noteWhereReaderIs}
    >
      ${children}
    </div>`;
  }
}

/** The index of the first item for which `isBefore` is false. Measuring every item would slow each scroll. */
function partitionPoint(items, isBefore) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (isBefore(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}
