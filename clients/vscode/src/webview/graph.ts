/** The graph view. */

import type { Colouring, FromGraph, Graph, GraphNode, ToView } from "../protocol";
import { Camera } from "./camera";
import { type Painter, describeRange, formatError, formatMetric, painter } from "./colouring";
import { button, checkbox, fill, html, svg } from "./dom";
import { type Layout, NODE, layOut } from "./layout";
import "./common.css";
import "./graph.css";

const COLOURINGS: Colouring[] = ["finding", "range", "error"];
const MIN_READABLE_SCALE = 0.8;
const PADDING = 8;

const editor = acquireVsCodeApi();
const post = (message: FromGraph) => editor.postMessage(message);
const select = (key: string) => post({ kind: "select", key });

let graph: Graph | undefined;
let layout: Layout | undefined;
let structure = "";

const arrow = svg(
  "marker",
  {
    id: "arrow",
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    markerWidth: 6,
    markerHeight: 6,
    orient: "auto",
  },
  svg("path", { d: "M0,0L8,4L0,8z" }),
);
const drawing = svg("g");
const frame = svg("svg", { tabindex: 0, role: "listbox", "aria-label": "Layers" }, arrow, drawing);
const camera = new Camera(frame, drawing);
const ruler = html("canvas").getContext("2d")!;
const colouring = html(
  "select",
  { onchange: paint },
  ...COLOURINGS.map((name) => html("option", {}, name)),
);
const legend = html("span", { className: "bar" });
const extent = html("span", { className: "bar quiet extent" });
const details = html("footer");
const tools = html(
  "header",
  { className: "bar" },
  html("label", {}, "Colour by", colouring),
  legend,
);
const zoom = html(
  "span",
  { className: "zoom" },
  checkbox("Constants", false, (constants) => post({ kind: "constants", constants })),
  Object.assign(
    button("−", () => camera.zoom(0.8)),
    { ariaLabel: "Zoom out" },
  ),
  Object.assign(
    button("+", () => camera.zoom(1.25)),
    { ariaLabel: "Zoom in" },
  ),
  button("Fit", () => camera.fit()),
);
fill(document.body, tools, html("main", {}, frame, extent, zoom), details);

window.addEventListener("message", ({ data }: MessageEvent<ToView<Graph>>) => {
  if ("content" in data) {
    show(data.content);
  } else {
    fill(details, data.status);
  }
});
frame.addEventListener("keydown", (event) => walk(event.key));
post({ kind: "ready", constants: false });

function show(next: Graph): void {
  const [before, wasSelected] = [layout, graph?.selected];
  const nextStructure = JSON.stringify([next.nodes.map((node) => node.key), next.edges]);
  if (!layout || nextStructure !== structure) {
    layout = layOut(next);
  }
  [graph, structure] = [next, nextStructure];
  paint();
  const anchor = next.selected ?? next.centre ?? "";
  const [from, to] = [before?.places.get(anchor), layout.places.get(anchor)];
  if (from && to) {
    camera.follow(from, to);
  } else if (layout !== before) {
    camera.fit(MIN_READABLE_SCALE);
  }
  if (to && (!from || (next.selected !== null && next.selected !== wasSelected))) {
    camera.reveal(to);
  }
}

function paint(): void {
  if (!graph || !layout) {
    return;
  }
  const { nodes, total, owner, selected, worst } = graph;
  const offered = [...colouring.options].map((option) => option.value);
  const added = Object.keys(graph.metrics).filter((name) => !offered.includes(name));
  colouring.append(...added.map((name) => html("option", {}, name)));
  const mode = colouring.value;
  const colours = painter(mode, graph);
  const edges = layout.edges.map((d) => svg("path", { d, class: "edge" }));
  fill(drawing, ...edges, ...nodes.map((node) => drawNode(node, colours)));

  const [kind, label] =
    mode === "error" ? (["compare", "Compare"] as const) : (["run", "Run"] as const);
  const target = worst[mode] ?? null;
  fill(
    legend,
    ...colours.legend,
    !colours.legend.length && button(`${label} to see`, () => post({ kind })),
    target !== null && button("Go to worst", () => select(target)),
  );
  const count = total.toLocaleString("en");
  fill(
    extent,
    owner && button(`Back to ${owner.name}`, () => select(owner.key)),
    nodes.length < total
      ? `${nodes.length} of ${count} layers`
      : `${count} layer${total === 1 ? "" : "s"}`,
  );
  const current = nodes.find((node) => node.key === selected);
  fill(
    details,
    ...(current
      ? describe(current)
      : [html("span", { className: "quiet" }, "Click a layer to go to its text.")]),
  );
}

function drawNode(node: GraphNode, colours: Painter): SVGElement {
  const { x, y } = layout!.places.get(node.key)!;
  const { width, height } = NODE;
  const room = width - 2 * PADDING;
  const caption = shorten(
    colours.caption(node) ?? node.outputs[0]?.replace(/^\S+ /, "") ?? "",
    room * 0.62,
    "10px",
  );
  const type = shorten(node.type, room - ruler.measureText(caption).width - 6, "10px");
  const box = svg("rect", { width, height, rx: 5 });
  box.style.fill = colours.fill(node);
  const element = svg(
    "g",
    {
      class: "node",
      role: "option",
      "aria-label": node.name,
      "aria-selected": String(node.key === graph?.selected),
      transform: `translate(${x - width / 2} ${y - height / 2})`,
    },
    svg("title", {}, `${node.name}: ${node.type}`),
    box,
    svg("text", { x: PADDING, y: 16, class: "name" }, shorten(node.name, room, "600 12px", true)),
    svg("text", { x: PADDING, y: 32 }, type),
    svg("text", { x: width - PADDING, y: 32, "text-anchor": "end" }, caption),
    node.hidden > 0 && svg("text", { x: width + 3, y: 24, class: "more" }, `+${node.hidden}`),
  );
  // The first click redraws the node, so the browser would send it no dblclick.
  element.onclick = ({ detail }) =>
    post({ kind: detail === 2 ? "values" : "select", key: node.key });
  return element;
}

/** Names in a model share their beginnings, so `keepsEnd` drops those. */
function shorten(text: string, room: number, font: string, keepsEnd = false): string {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  let shown = text;
  for (
    let length = Math.min(text.length, 60);
    length > 0 && ruler.measureText(shown).width > room;
    length--
  ) {
    shown = keepsEnd ? `…${text.slice(-length)}` : `${text.slice(0, length)}…`;
  }
  return shown;
}

function describe(node: GraphNode): HTMLElement[] {
  const facts = [
    [node.type, ...node.outputs].join(" "),
    describeRange(node),
    ...Object.entries(node.metrics).map(
      ([name, value]) => value !== null && `${name} ${formatMetric(value, graph?.metrics[name])}`,
    ),
    node.error !== null && `error ${formatError(node.error)}`,
  ];
  return [
    html(
      "div",
      { className: "bar" },
      html("span", { className: "name" }, node.name),
      button("Show values", () => post({ kind: "values", key: node.key })),
      ...node.bodies.map(({ name, key }) => button(`Open ${name}`, () => select(key))),
    ),
    html("div", { className: "quiet" }, facts.filter(Boolean).join(" · ")),
    ...node.findings.map(({ severity, message }) =>
      html("div", {}, html("b", { className: severity }, `${severity}: `), message),
    ),
  ];
}

/** Up and down go to a producer and a consumer; left and right, along the row. */
function walk(key: string): void {
  if (!graph || !layout) {
    return;
  }
  const { nodes, edges, selected } = graph;
  const { places } = layout;
  const at = nodes.findIndex((node) => node.key === selected);
  const here = places.get(selected ?? "");
  const row = nodes.filter((node) => places.get(node.key)?.y === here?.y);
  row.sort((a, b) => places.get(a.key)!.x - places.get(b.key)!.x);
  const column = row.findIndex((node) => node.key === selected);
  const next: Record<string, GraphNode | undefined> = {
    ArrowUp: nodes[edges.find(([, to]) => to === at)?.[0] ?? at],
    ArrowDown: nodes[edges.find(([from]) => from === at)?.[1] ?? Math.max(at, 0)],
    ArrowLeft: row[column - 1],
    ArrowRight: row[column + 1],
  };
  if (next[key]) {
    select(next[key].key);
  } else if (key === "Enter" && selected !== null) {
    post({ kind: "values", key: selected });
  }
}
