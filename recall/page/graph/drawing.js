// The graph as SVG. Each node is a link.

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Link } from "../parts/controls.js";
import { classes, html } from "../parts/html.js";
import { keepOneTabStop, moveFocus } from "../parts/keyboard.js";
import { clip, count } from "../parts/wording.js";
import { go } from "../state/place.js";
import { arranged, labelsWithRoom, pixelOf, widthOf } from "./layout.js";
import { showAbout, verbOf } from "./links.js";
import { useViewport } from "./viewport.js";

const MARGIN = 34;
const ROOMY = 70; // pixels between nodes, below which they are drawn smaller
const ZOOM_STEP = 1.5;

export function Drawing({ nodes, edges, chosen }) {
  const { size, zoom, zoomBy, attributes } = useViewport();
  const picture = useRef();
  const layout = useRef();
  layout.current = useMemo(() => arranged(nodes, edges, layout.current, zoom === 1), [nodes, edges]);

  const dotScale = Math.max(0.55, Math.min(1, Math.sqrt((size.width * size.height) / nodes.length) / ROOMY));
  const dots = new Map(
    nodes.map((node) => [
      node.id,
      asDot(node, pixelOf(node.id, layout.current, size, MARGIN), { size, dotScale, chosen }),
    ]),
  );
  const lines = edges.map((edge) => asLine(edge, dots.get(edge.from), dots.get(edge.to)));
  const allDots = [...dots.values()];
  const byRank = [dots.get(chosen), ...allDots, ...lines.filter((line) => line.isLongEnough)].filter(Boolean);
  const labels = byRank.map(({ label }) => label);
  const labelled = labelsWithRoom(labels, allDots);
  const shared = { chosen, labelled };

  const links = () => [...picture.current.querySelectorAll("a")];
  const setTabStop = () => keepOneTabStop(links(), picture.current.querySelector("[aria-current]") ?? undefined);
  useLayoutEffect(setTabStop);

  return html`<div class="drawing">
    <div class="viewport" ...${attributes}>
      <svg
        ref=${picture}
        ...${size}
        role="group"
        aria-label="Nodes and edges"
        onKeyDown=${(event) => moveFocus(event, links())}
        onFocusIn=${setTabStop}
      >
        <marker id="arrow" refX="8" refY="4" markerUnits="userSpaceOnUse" orient="auto" overflow="visible">
          <path d="M0 0L8 4L0 8z" />
        </marker>
        <g aria-hidden="true">${lines.map((line) => html`<${Edge} key=${line.edge.key} ...${line} ...${shared} />`)}</g>
        <g aria-hidden="true">${allDots.map((dot) => html`<${Reach} key=${dot.node.id} ...${dot} />`)}</g>
        <g>${allDots.map((dot) => html`<${Node} key=${dot.node.id} ...${dot} ...${shared} />`)}</g>
        <g aria-hidden="true" class="names">
          ${allDots.map((dot) => labelled.has(dot.label) && html`<${Name} key=${dot.node.id} ...${dot} />`)}
        </g>
      </svg>
    </div>
    <div class="zoom">
      <button type="button" aria-label="Zoom in" onClick=${() => zoomBy(ZOOM_STEP)}>+</button>
      <button type="button" aria-label="Zoom out" onClick=${() => zoomBy(1 / ZOOM_STEP)}>−</button>
      <button type="button" onClick=${() => zoomBy(0)}>Fit</button>
    </div>
  </div>`;
}

function asDot(node, { x, y }, { size, dotScale, chosen }) {
  const radius = dotScale * Math.min(16, 4 + 3 * Math.sqrt(node.links));
  const text = clip(node.name, 28);
  const half = widthOf(text) / 2;
  return {
    node,
    x,
    y,
    radius,
    label: {
      text,
      x: Math.max(half, Math.min(size.width - half, x)),
      y: y + radius + 13,
      isImportant: node.links > 2 || node.id === chosen,
    },
  };
}

/** It ends at the rim of its target, where the arrow's head can be seen. */
function asLine(edge, from, to) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const share = length && 1 - (to.radius + 2) / length;
  const ends = { x1: from.x, y1: from.y, x2: from.x + share * (to.x - from.x), y2: from.y + share * (to.y - from.y) };
  const label = { text: verbOf(edge), x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 + 4 };
  return { edge, ends, label, isLongEnough: length > widthOf(label.text) };
}

const Label = ({ text, x, y, isHidden }) =>
  html`<text x=${x} y=${y} class=${classes(isHidden && "when-pointed")}>${text}</text>`;

// Drawn apart from its node, a name lies over every dot, and the margin that catches a finger lies under them all.
const Name = ({ node, label }) => html`<g onClick=${() => go(showAbout(node.id))}><${Label} ...${label} /></g>`;
const Reach = ({ node, x, y, radius }) =>
  html`<circle class="reach" cx=${x} cy=${y} r=${radius + 8} onClick=${() => go(showAbout(node.id))} />`;

function Node({ node, x, y, radius, label, chosen, labelled }) {
  return html`<${Link}
    to=${showAbout(node.id)}
    isCurrent=${node.id === chosen}
    class=${classes("node", node.colour)}
    aria-label="${node.name}, ${count(node.links, "edge")}"
  >
    <circle cx=${x} cy=${y} r=${radius} />
    ${!labelled.has(label) && html`<${Label} ...${label} isHidden />`}
  <//>`;
}

/** Only a pointer reaches an edge. With a keyboard, either of its nodes leads to the same facts. */
function Edge({ edge, ends, label, chosen, labelled }) {
  const isChosen = [edge.key, edge.from, edge.to].includes(chosen);
  return html`<g class=${classes("edge", isChosen && "chosen")} onClick=${() => go(showAbout(edge.key))}>
    <line ...${ends} class="reach" />
    <line ...${ends} stroke-width=${Math.min(4, Math.log2(1 + edge.weight))} marker-end="url(#arrow)" />
    <${Label} ...${label} isHidden=${!labelled.has(label)} />
  </g>`;
}
