// Panning and zooming. The picture lies in an ordinary scrolling box, so a swipe scrolls as it does anywhere else.

import { useLayoutEffect, useRef, useState } from "preact/hooks";

const MOST_ZOOM = 12;
const DRAG_PIXELS = 4;

/** Returns the `size` to draw at, the `zoom` with `zoomBy` to change it, and the `attributes` for the box. */
export function useViewport() {
  const box = useRef();
  const [{ width, height }, setBoxSize] = useState({ width: 0, height: 0 });
  const [zoom, setZoom] = useState(1);
  const pivot = useRef(null);
  const dragged = useRef(0);

  useLayoutEffect(() => {
    const measure = () => setBoxSize({ width: box.current.offsetWidth, height: box.current.offsetHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (!pivot.current) return;
    const { x, y, left, top } = pivot.current;
    box.current.scrollTo(left * zoom - x, top * zoom - y);
  }, [zoom]);

  /** The point at `x` and `y` of the box stays where it is. */
  function zoomBy(factor, x = width / 2, y = height / 2) {
    pivot.current = { x, y, left: (box.current.scrollLeft + x) / zoom, top: (box.current.scrollTop + y) / zoom };
    setZoom(Math.max(1, Math.min(MOST_ZOOM, zoom * factor)));
  }

  const attributes = {
    ref: box,
    style: { overflow: zoom > 1 ? "auto" : "hidden" },
    onWheel(event) {
      if (!event.ctrlKey) return; // a touchpad's pinch comes with it too
      event.preventDefault();
      const { left, top } = box.current.getBoundingClientRect();
      zoomBy(2 ** (-Math.max(-50, Math.min(50, event.deltaY)) / 100), event.clientX - left, event.clientY - top);
    },
    onPointerDown: () => (dragged.current = 0),
    onPointerMove(event) {
      if (event.pointerType !== "mouse" || event.buttons !== 1 || event.target === box.current) return;
      dragged.current += Math.hypot(event.movementX, event.movementY);
      box.current.scrollBy(-event.movementX, -event.movementY);
    },
    onDragStart: (event) => event.preventDefault(),
    onClickCapture(event) {
      if (!event.detail || dragged.current <= DRAG_PIXELS) return;
      event.preventDefault();
      event.stopPropagation();
    },
  };
  return { size: { width: width * zoom, height: height * zoom }, zoom, zoomBy, attributes };
}
