// A scrolling list that keeps the reader's place when its content changes. Its items have the attribute `data-item`.

import { Component, createRef } from "preact";
import { classes, html } from "./html.js";
import { keepOneTabStop, moveFocus } from "./keyboard.js";

const NEAR_THE_END = 24;

/**
 * A list grows at its top. With `growsAtEnd` it starts at its end, and with `follows` it stays there. To scroll it
 * elsewhere, use `onPlaced(box, hasFollowed)`: a layout effect runs too early, and its scrolling would be undone.
 */
export class Scroller extends Component {
  #box = createRef();
  #lastFocused = null;

  componentDidMount() {
    if (this.props.growsAtEnd) this.#box.current.scrollTop = this.#box.current.scrollHeight;
    this.props.onPlaced?.(this.#box.current, false);
    this.#setTabStop();
  }

  getSnapshotBeforeUpdate(previous) {
    const box = this.#box.current;
    const hasFocus = box.contains(document.activeElement);
    const isSelecting = !getSelection().isCollapsed && box.contains(getSelection().anchorNode);
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END;
    return {
      hasFocus,
      landmarks: this.#inSight().map((item) => [item, this.#offsetOf(item)]),
      staysAtTop: !previous.growsAtEnd && box.scrollTop === 0 && !hasFocus && !isSelecting,
      staysAtEnd: previous.follows && isAtEnd && !isSelecting,
    };
  }

  componentDidUpdate(_props, _state, { hasFocus, landmarks, staysAtTop, staysAtEnd }) {
    const box = this.#box.current;
    if (staysAtEnd) box.scrollTop = box.scrollHeight;
    else if (!staysAtTop) this.#undoShift(landmarks);
    this.props.onPlaced?.(box, staysAtEnd);
    if (hasFocus && document.activeElement === document.body)
      (this.#inSight()[0] ?? box).focus({ preventScroll: true });
    this.#setTabStop();
  }

  /** The median, since one item may have moved elsewhere in the list, and the reader should not go with it. */
  #undoShift(landmarks) {
    const shifts = landmarks
      .filter(([item]) => item.isConnected)
      .map(([item, offset]) => this.#offsetOf(item) - offset);
    const shift = shifts.sort((one, other) => one - other)[Math.floor(shifts.length / 2)];
    if (Math.abs(shift) >= 1) this.#box.current.scrollTop += shift; // setting it at all would end a smooth scroll
  }

  #items = () => [...this.#box.current.querySelectorAll("[data-item]")];
  #offsetOf = (item) => item.getBoundingClientRect().top - this.#box.current.getBoundingClientRect().top;

  /** The items that start in sight, or else the one that fills the view. */
  #inSight() {
    const begun = this.#items().filter((item) => this.#offsetOf(item) < this.#box.current.clientHeight);
    const inSight = begun.filter((item) => this.#offsetOf(item) >= 0);
    return inSight.length ? inSight : begun.slice(-1);
  }

  #setTabStop = () => {
    const items = this.#items();
    if (items.includes(document.activeElement)) this.#lastFocused = document.activeElement;
    const current = items.find((item) => item === this.#lastFocused) ?? items.find((item) => item.ariaCurrent);
    keepOneTabStop(items, current ?? items.at(this.props.growsAtEnd ? -1 : 0));
    this.#box.current.tabIndex = items.length ? -1 : 0;
  };

  render({ class: className, children }) {
    return html`<div
      ref=${this.#box}
      class=${classes("scroller", className)}
      onKeyDown=${(event) => moveFocus(event, this.#items())}
      onFocusIn=${this.#setTabStop}
    >
      ${children}
    </div>`;
  }
}
