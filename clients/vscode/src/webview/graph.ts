/** The graph view. */

import type {
  Colouring,
  FromGraph,
  Graph,
  GraphNode,
  GraphOptions,
  ToView,
  ViewState,
} from "../protocol";
import { Camera } from "./camera";
import { describeRange, formatError, formatMetric, painter } from "./colouring";
import { button, checkbox, fill, html, svg } from "./dom";
import { type Layout, head, layOut } from "./layout";
import { count, drawNode } from "./nodes";
import "./common.css";
import "./graph.css";

const COLOURINGS: Colouring[] = ["finding", "range", "error", "time"];
const COMMANDS = { run: "Run", compare: "Compare", profile: "Profile" };
const MIN_READABLE_SCALE = 0.8;

const editor = acquireVsCodeApi<ViewState>();
const post = (message: FromGraph) => editor.postMessage(message);
const restored = editor.getState();

let options: GraphOptions = restored?.options ?? { constants: false, toggled: {}, search: "" };
let graph: Graph | undefined;
let layout: Layout | undefined;
let structure = "";
let uri = restored?.uri ?? "";
/** The module that was clicked, which stays under the pointer when the layout changes. */
let clicked: string | undefined;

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
const colouring = html(
  "select",
  { onchange: paint },
  ...[...new Set([...COLOURINGS, restored?.colouring ?? "finding"])].map((name) =>
    html("option", { selected: name === restored?.colouring }, name),
  ),
);
const legend = html("span", { className: "bar legend" });
const search = html("input", {
  type: "search",
  placeholder: "Find a layer",
  ariaLabel: "Find a layer",
  value: options.search,
  oninput: () => change({ search: search.value }),
  onkeydown: ({ key, shiftKey }) =>
    void (key === "Enter" && step(graph?.matches ?? [], shiftKey ? -1 : 1)),
});
const found = html("span", { className: "quiet" });
const extent = html("span", { className: "bar quiet extent" }, "Loading the graph...");
const details = html("footer");
const tools = html(
  "header",
  { className: "bar" },
  html("label", {}, "Colour by", colouring),
  html("span", { className: "bar search" }, found, search),
  legend,
);
const zoom = html(
  "span",
  { className: "zoom" },
  checkbox("Constants and shapes", options.constants, (constants) => change({ constants })),
  Object.assign(
    button("−", () => camera.zoom(0.8)),
    { ariaLabel: "Zoom out" },
  ),
  Object.assign(
    button("+", () => camera.zoom(1.25)),
    { ariaLabel: "Zoom in" },
  ),
  button("Fit", () => camera.fit()),
  button("Close all", closeAll),
);
fill(document.body, tools, html("main", {}, frame, extent, zoom), details);

window.addEventListener("message", ({ data }: MessageEvent<ToView<Graph>>) => {
  if ("content" in data) {
    uri = data.uri;
    show(data.content);
  } else {
    // What is drawn would pass for the present state.
    [graph, layout] = [undefined, undefined];
    [drawing, legend, extent].forEach((part) => fill(part));
    fill(details, data.status);
  }
});
frame.addEventListener("keydown", (event) => walk(event.key));
change({});

function change(changed: Partial<GraphOptions>): void {
  post({ kind: "options", options: (options = { ...options, ...changed }) });
}

function select(key: string): void {
  post({ kind: "select", key });
}

/** Selects the key after the selected one, or the first. */
function step(keys: string[], by: number): void {
  const at = keys.indexOf(graph?.selected ?? "");
  const key = keys[at < 0 ? 0 : (at + by + keys.length) % keys.length];
  if (key !== undefined) {
    select(key);
  }
}

/** A module that the selection opened stays open once the user works in it. */
function keepOpen(more: Record<string, boolean> = {}): void {
  const open = graph?.nodes.filter((node) => node.module?.isOpen) ?? [];
  const kept = Object.fromEntries(open.map(({ key }) => [key, true]));
  change({ toggled: { ...options.toggled, ...kept, ...more } });
}

function closeAll(): void {
  const blocks = graph?.nodes.filter(({ module }) => module?.isOpen && module.repeat) ?? [];
  layout = undefined;
  change({ toggled: Object.fromEntries(blocks.map(({ key }) => [key, false])) });
}

function show(next: Graph): void {
  const [before, wasSelected] = [layout, graph?.selected];
  const nextStructure = JSON.stringify([next.nodes.map((node) => node.key), next.edges]);
  if (!layout || nextStructure !== structure) {
    layout = layOut(next);
  }
  [graph, structure, options] = [next, nextStructure, { ...options, toggled: next.toggled }];
  paint();
  const { places } = layout;
  const keys = [clicked, next.selected, ...places.keys()];
  const anchor = keys.find((key) => key && places.has(key) && before?.places.has(key));
  if (anchor) {
    camera.follow(head(before!.places.get(anchor)!), head(places.get(anchor)!));
  } else {
    camera.fit(MIN_READABLE_SCALE);
  }
  const selected = places.get(next.selected ?? "");
  if (selected && (!before || next.selected !== wasSelected)) {
    camera.reveal(selected, layout !== before);
  }
  clicked = undefined;
}

function paint(): void {
  if (!graph || !layout) {
    return;
  }
  const { nodes, total, owner, selected, matches } = graph;
  const offered = [...colouring.options].map((option) => option.value);
  const added = Object.keys(graph.metrics).filter((name) => !offered.includes(name));
  colouring.append(...added.map((name) => html("option", {}, name)));
  const mode = colouring.value;
  editor.setState({ uri, options, colouring: mode });
  const colours = painter(mode, graph);
  const edges = layout.edges.map((d) => svg("path", { d, class: "edge" }));
  const drawn = nodes.map((node) => {
    const element = drawNode(node, layout!.places.get(node.key)!, colours);
    element.classList.toggle("match", matches.includes(node.key));
    element.ariaSelected = node.module ? null : String(node.key === selected);
    element.onclick = ({ detail }) => click(node, detail);
    return element;
  });
  fill(drawing, ...edges, ...drawn);

  const { command, outdatedBy } = graph.origins[mode] ?? { command: "run", outdatedBy: null };
  const [worst, ranked] = [graph.worst[mode] ?? null, graph.ranked[mode] ?? []];
  const measure = (label: string) =>
    button(`${COMMANDS[command]} ${label}`, () => post({ kind: command }));
  fill(
    legend,
    ...colours.legend,
    outdatedBy && html("b", { className: "outdated" }, `Outdated: ${outdatedBy}`),
    outdatedBy ? measure("again") : !colours.legend.length && measure("to see"),
    worst !== null && button("Go to worst", () => select(worst)),
    ranked.length > 1 && button("Next", () => step(ranked, 1)),
  );
  const at = matches.indexOf(selected ?? "") + 1;
  fill(found, options.search && (at ? `${at} of ${matches.length}` : `${matches.length} found`));
  fill(
    extent,
    owner && button(`Back to ${owner.name}`, () => select(owner.key)),
    count(total, "layer"),
  );
  const current = nodes.find((node) => node.key === selected);
  const hint = "Click a module to open or close it, and a layer to go to its text.";
  fill(details, ...(current ? describe(current) : [html("span", { className: "quiet" }, hint)]));
}

function click({ key, module }: GraphNode, clicks: number): void {
  if (module) {
    clicked = key;
    keepOpen({ [key]: !module.isOpen });
  } else if (clicks === 2) {
    // The first click redraws the node, so the browser would send it no dblclick.
    post({ kind: "values", key });
  } else {
    keepOpen();
    select(key);
  }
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
  // Where no edge goes on inside a module, that of the module itself does.
  const beside = (end: 0 | 1, from: number | null = at): number | undefined =>
    from === null || from < 0
      ? undefined
      : (edges.find((edge) => edge[end] === from)?.[1 - end] ?? beside(end, nodes[from]!.parent));
  const next: Record<string, GraphNode | undefined> = {
    ArrowUp: nodes[beside(1) ?? at],
    ArrowDown: nodes[beside(0) ?? Math.max(at, 0)],
    ArrowLeft: row[column - 1],
    ArrowRight: row[column + 1],
  };
  if (next[key]) {
    select(next[key].key);
  } else if (key === "Enter" && selected !== null) {
    post({ kind: "values", key: selected });
  }
}
