/** Places nodes and edges top to bottom. An open module is laid out alone, and is then one node. */

import { Graph as Dagre, layout } from "@dagrejs/dagre";
import type { Graph } from "../protocol";

export const NODE = { width: 200, height: 40 };
export const HEADER = 26;
const PADDING = 12;

export interface Point {
  x: number;
  y: number;
}

/** `x` and `y` are its middle. */
export interface Place extends Point {
  width: number;
  height: number;
}

export interface Layout {
  /** By key. */
  places: Map<string, Place>;
  /** SVG path data. */
  edges: string[];
}

type Spacing = Record<"nodesep" | "ranksep" | "edgesep", number>;

interface Level {
  width: number;
  height: number;
  /** By the index of the node, from the level's corner. */
  places: Map<number, Place>;
  edges: Point[][];
}

export function layOut({ nodes, edges }: Graph): Layout {
  const levels = new Map<number | null, Level>();
  const result: Layout = { places: new Map(), edges: [] };

  function measure(parent: number | null): Level {
    const graph = new Dagre<Partial<Place> & Spacing, Partial<Place>, { points?: Point[] }>();
    graph.setGraph({ nodesep: 20, ranksep: 26, edgesep: 10 });
    const own = nodes.flatMap((node, index) => (node.parent === parent ? [index] : []));
    // Indices, since a key may be any text, such as "constructor".
    for (const index of own) {
      const inner = nodes[index]!.module?.isOpen && measure(index);
      const size = inner
        ? { width: inner.width + 2 * PADDING, height: inner.height + HEADER + PADDING }
        : { ...NODE };
      graph.setNode(String(index), size);
    }
    for (const [from, to] of edges.filter(([from]) => nodes[from]!.parent === parent)) {
      graph.setEdge(String(from), String(to), {});
    }
    layout(graph);
    const level = {
      width: graph.graph().width ?? 0,
      height: graph.graph().height ?? 0,
      places: new Map(own.map((index) => [index, graph.node(String(index)) as Place])),
      edges: graph.edges().map((edge) => graph.edge(edge).points ?? []),
    };
    levels.set(parent, level);
    return level;
  }

  function place({ places, edges }: Level, left: number, top: number): void {
    const moved = <At extends Point>(at: At): At => ({ ...at, x: at.x + left, y: at.y + top });
    result.edges.push(...edges.map((points) => curve(points.map(moved))));
    for (const [index, own] of places) {
      const { x, y, width, height } = moved(own);
      result.places.set(nodes[index]!.key, { x, y, width, height });
      const inner = levels.get(index);
      if (inner) {
        place(inner, x - width / 2 + PADDING, y - height / 2 + HEADER);
      }
    }
  }

  if (nodes.length) {
    place(measure(null), 0, 0);
  }
  return result;
}

/** The middle of a node, or of an open module's heading. */
export function head({ x, y, height }: Place): Point {
  return { x, y: y - height / 2 + NODE.height / 2 };
}

function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const next = points[index + 1];
      if (!index || !next) {
        return `${index ? "L" : "M"}${x},${y}`;
      }
      return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
    })
    .join("");
}
