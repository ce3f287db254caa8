/** Draws a layer, a closed module, or the frame of an open one. */

import type { GraphNode } from "../protocol";
import type { Painter } from "./colouring";
import { html, svg } from "./dom";
import { HEADER, type Place } from "./layout";

const PADDING = 8;
const NAME_FONT = "600 12px";
const SMALL_FONT = "10px";
const ruler = html("canvas").getContext("2d")!;
let family: string | undefined;

export function drawNode(node: GraphNode, place: Place, colours: Painter): SVGElement {
  const { x, y, width, height } = place;
  const { module } = node;
  const element = svg(
    "g",
    {
      class: module ? `node module ${module.isOpen ? "open" : "closed"}` : "node",
      role: module ? "button" : "option",
      "aria-label": node.name,
      transform: `translate(${x - width / 2} ${y - height / 2})`,
      ...(module && { "aria-expanded": String(module.isOpen) }),
    },
    svg(
      "title",
      {},
      [node.name, kindOf(node), node.findings[0]?.message].filter(Boolean).join("\n"),
    ),
    ...(module?.isOpen ? drawFrame(node, place) : drawBox(node, place, colours)),
    node.hidden > 0 &&
      svg("text", { x: 6, y: place.height + 15, class: "more" }, `+${node.hidden}`),
  );
  return element;
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function kindOf({ type, module }: GraphNode): string {
  const repeat = module?.repeat && `block ${module.repeat[0]} of ${module.repeat[1]}`;
  return module ? repeat || count(module.layers, "layer") : type;
}

function drawFrame(node: GraphNode, { width, height }: Place): SVGElement[] {
  const kind = kindOf(node);
  const room = width - 3 * PADDING - measure(kind, SMALL_FONT);
  return [
    svg("rect", { width, height, rx: 8, class: "frame" }),
    svg("rect", { width, height: HEADER, class: "handle" }),
    svg("text", { x: PADDING, y: 17, class: "name" }, shorten(`▾ ${node.label}`, room, NAME_FONT)),
    svg("text", { x: width - PADDING, y: 17, "text-anchor": "end" }, kind),
  ];
}

function drawBox(node: GraphNode, { width, height }: Place, colours: Painter): SVGElement[] {
  const room = width - 2 * PADDING;
  const measured = colours.caption(node) ?? node.outputs[0]?.replace(/^\S+ /, "") ?? "";
  const caption = shorten(measured, room * 0.62, SMALL_FONT);
  const kind = shorten(kindOf(node), room - measure(caption, SMALL_FONT) - 6, SMALL_FONT);
  const box = svg("rect", { width, height, rx: node.module ? 10 : 4 });
  box.style.fill = colours.fill(node);
  const label = shorten(node.module ? `▸ ${node.label}` : node.label, room, NAME_FONT);
  return [
    ...(node.module?.repeat
      ? [svg("rect", { x: 4, y: 4, width, height, rx: 10, class: "stack" })]
      : []),
    box,
    svg("text", { x: PADDING, y: 16, class: "name" }, label),
    svg("text", { x: PADDING, y: 32 }, kind),
    svg("text", { x: width - PADDING, y: 32, "text-anchor": "end" }, caption),
  ];
}

function measure(text: string, font: string): number {
  ruler.font = `${font} ${(family ??= getComputedStyle(document.body).fontFamily)}`;
  return ruler.measureText(text).width;
}

/** From the middle: the block comes first in a label, and what tells its layers apart last. */
function shorten(text: string, room: number, font: string): string {
  let shown = text;
  for (let kept = Math.min(text.length, 48); kept > 1 && measure(shown, font) > room; kept--) {
    const start = Math.floor(kept * 0.45);
    shown = `${text.slice(0, start)}…${text.slice(start - kept)}`;
  }
  return shown;
}
