// Where the nodes stand, and which labels have room.

import { forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";

const TICKS = 200;
const LEAST_SIDE = 300; // or two nodes would stand in opposite corners
const LEAST_GROWTH = 12; // nodes, and at least a quarter more, before the picture is arranged afresh
const CHARACTER_WIDTH = 7;
const LINE_HEIGHT = 15;

/**
 * Gives `{ points, frame }`. The nodes of `previous` stay where they are, and new ones are fitted in among them. Only
 * a picture that has grown much is arranged afresh, and only if `mayRearrange`.
 */
export function arranged(nodes, edges, previous, mayRearrange) {
  const fresh = nodes.filter((node) => !previous?.points.has(node.id));
  if (previous && !fresh.length) return previous;
  const hasOutgrown = ({ arrangedFor }) => nodes.length - arrangedFor > Math.max(LEAST_GROWTH, arrangedFor / 4);
  const kept = previous && !(mayRearrange && hasOutgrown(previous)) ? previous : null;

  const points = nodes.map(({ id, links }) => ({
    id,
    links,
    fx: kept?.points.get(id)?.x,
    fy: kept?.points.get(id)?.y,
  }));
  const links = edges.map((edge) => ({ source: edge.from, target: edge.to }));
  const length = ({ source, target }) =>
    40 +
    8 * Math.sqrt(Math.min(nodes.length, source.links + target.links)) +
    12 * Math.min(5, source.links, target.links);
  forceSimulation(points)
    .force(
      "links",
      forceLink(links)
        .id(({ id }) => id)
        .distance(length),
    )
    .force("repulsion", forceManyBody().strength(-220))
    .force(
      "collision",
      forceCollide(({ links }) => 16 + 6 * Math.sqrt(links)),
    )
    .force("frame", () => kept && keepInside(points, kept.frame))
    .force("x", forceX().strength(0.06))
    .force("y", forceY().strength(0.06))
    .stop()
    .tick(TICKS);

  return {
    points: new Map(points.map(({ id, x, y }) => [id, { x, y }])),
    frame: kept?.frame ?? { x: extent(points.map(({ x }) => x)), y: extent(points.map(({ y }) => y)) },
    arrangedFor: kept?.arrangedFor ?? nodes.length,
  };
}

function keepInside(points, frame) {
  for (const point of points) {
    for (const [axis, { start, side }] of Object.entries(frame)) {
      point[axis] = Math.max(start, Math.min(start + side, point[axis]));
    }
  }
}

function extent(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const side = Math.max(LEAST_SIDE, most - least);
  return { start: (least + most - side) / 2, side };
}

/** A node's place in a picture of this size, in pixels. */
export function pixelOf(id, { points, frame }, size, margin) {
  const along = (axis, length) => {
    const share = Math.max(0, Math.min(1, (points.get(id)[axis] - frame[axis].start) / frame[axis].side));
    return margin + share * (length - 2 * margin);
  };
  return { x: along("x", size.width), y: along("y", size.height) };
}

export const widthOf = (text) => CHARACTER_WIDTH * text.length;

/**
 * Labels keep their size at any zoom, so some have to give way. Each is `{ text, x, y }`, and earlier ones win.
 * One that is not `isImportant` also gives way to the `dots`.
 */
export function labelsWithRoom(labels, dots) {
  const placed = [];
  for (const label of labels) {
    const overlaps = (other) =>
      Math.abs(other.y - label.y) < LINE_HEIGHT &&
      2 * Math.abs(other.x - label.x) < widthOf(other.text) + widthOf(label.text);
    const covers = (dot) =>
      Math.abs(dot.y - label.y + LINE_HEIGHT / 3) < LINE_HEIGHT / 2 &&
      2 * Math.abs(dot.x - label.x) < widthOf(label.text);
    if (!placed.some(overlaps) && (label.isImportant || !dots.some(covers))) placed.push(label);
  }
  return new Set(placed);
}
