// The knowledge graph: a drawing of its heaviest edges, and a list of all its nodes.

import { useMemo, useState } from "preact/hooks";
import { Link, Progress } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { onEscape } from "../parts/keyboard.js";
import { Panel } from "../parts/panel.js";
import { Scroller } from "../parts/scroller.js";
import { count, number } from "../parts/wording.js";
import { go, place } from "../state/place.js";
import { Drawing } from "./drawing.js";
import { showAbout, verbOf } from "./links.js";

const EDGES_PER_STEP = 150;
const NODES_PER_STEP = 100;
const COLOURS = 8; // as many as graph.css has

export function Graph({ loader }) {
  const { about } = place.use();
  const [room, setRoom] = useState(EDGES_PER_STEP);
  const [nodeRoom, setNodeRoom] = useState(NODES_PER_STEP);
  const graph = useMemo(() => loader.answer && described(loader.answer), [loader.answer]);
  const drawn = useMemo(() => graph && heaviest(graph, room, about), [graph, room, about]);
  const undrawn = graph && graph.edges.length - drawn.edges.length;

  return html`<${Panel}
    name="graph"
    title="Graph"
    summary=${graph && `${count(graph.nodes.length, "node")}, ${count(graph.edges.length, "edge")}`}
    onClose=${about && (() => go({ about: null }))}
  >
    <${Progress} loader=${loader} what="the graph" />
    ${graph?.nodes.length === 0 && html`<p class="empty">No fact links two things yet.</p>`}
    ${
      graph?.nodes.length > 0 &&
      html`<${Scroller}>
        <${Drawing} nodes=${drawn.nodes} edges=${drawn.edges} chosen=${about} />
        ${
          undrawn > 0 &&
          html`<p class="line tools">
            <small>The ${number(drawn.edges.length)} heaviest edges are drawn.</small>
            <button type="button" class="quiet" onClick=${() => setRoom(room + EDGES_PER_STEP)}>
              Draw ${number(Math.min(undrawn, EDGES_PER_STEP))} more
            </button>
          </p>`
        }
        <details class="tools">
          <summary><small>Colours show communities (${number(graph.communities.length)})</small></summary>
          <ul id="legend">
            ${graph.communities.map(({ name, colour }) => html`<li class="dotted text ${colour}">${name}</li>`)}
          </ul>
        </details>
        <${NodeList} nodes=${graph.nodes} chosen=${about} room=${nodeRoom} setRoom=${setNodeRoom} />
      <//>`
    }
  <//>`;
}

/** What to call the node or the edge with this id. */
export function nameOf(id, graph) {
  if (!graph) return "…";
  const name = (nodeId) => graph.nodes.find((node) => node.id === nodeId)?.name;
  const edge = graph.edges.find(({ key }) => key === id);
  return edge
    ? `${name(edge.from)} ${verbOf(edge)} ${name(edge.to)}`
    : (name(id) ?? "something that is no longer in the graph");
}

/** Gives each node its community's colour and its number of edges, with the best linked first. */
function described({ nodes, edges, communities }) {
  const bySize = communities.toSorted((one, other) => other.size - one.size || one.key.localeCompare(other.key));
  const groups = new Map(bySize.map(({ key, name }, at) => [key, { name, colour: `colour-${at % COLOURS}` }]));
  const byId = new Map(
    nodes.map((node) => [node.id, { ...node, colour: groups.get(node.community_id)?.colour, links: 0 }]),
  );
  const whole = edges.filter((edge) => byId.has(edge.from) && byId.has(edge.to));
  for (const edge of whole) for (const end of [edge.from, edge.to]) byId.get(end).links += 1;
  return {
    nodes: [...byId.values()].sort((one, other) => other.links - one.links || one.name.localeCompare(other.name)),
    edges: whole,
    communities: [...groups.values()],
  };
}

/** The API lists the heaviest edges first. What the reader has chosen is drawn, however light it is. */
function heaviest({ nodes, edges }, room, chosen) {
  const ofChosen = edges.find((edge) => [edge.key, edge.from, edge.to].includes(chosen));
  const drawn = edges.filter((edge, at) => at < room || edge === ofChosen);
  const ends = new Set(drawn.flatMap((edge) => [edge.from, edge.to]));
  return { nodes: nodes.filter((node) => ends.has(node.id)), edges: drawn };
}

/** Its `room` is set from outside, so that the list around it sees it grow. */
function NodeList({ nodes, chosen, room, setRoom }) {
  const [sought, setSought] = useState("");
  const seek = ({ target }) => {
    setSought(target.value);
    target.scrollIntoView({ block: "start" });
  };
  const found = nodes.filter((node) => node.name.toLocaleLowerCase().includes(sought.trim().toLocaleLowerCase()));
  return html`<div class="tools">
      <input
        type="search"
        aria-label="Find a node"
        placeholder="Find a node"
        value=${sought}
        onInput=${seek}
        onKeyDown=${onEscape(sought && (() => setSought("")))}
      />
    </div>
    <ol id="nodes">
      ${found.slice(0, room).map(
        (node) =>
          html`<li key=${node.id}>
            <${Link}
              to=${showAbout(node.id)}
              isCurrent=${node.id === chosen}
              class="entry line dotted ${node.colour ?? ""}"
              data-item
            >
              <span class="text">${node.name}</span>
              <small>${count(node.links, "edge")}</small>
            <//>
          </li>`,
      )}
    </ol>
    ${!found.length && html`<p class="empty">No node has that in its name.</p>`}
    ${
      found.length > room &&
      html`<button type="button" class="more" onClick=${() => setRoom(room + NODES_PER_STEP)}>
        More nodes (${number(found.length - room)})
      </button>`
    }`;
}
