/** What a node's colour and caption say, for each way of colouring the graph. */

import type { Colouring, Graph, GraphNode, Severity, Unit } from "../protocol";
import { formatNumber } from "./dom";
import { ramp, swatch } from "./legend";

export interface Painter {
  fill(node: GraphNode): string;
  caption(node: GraphNode): string | undefined;
  /** Empty if there is nothing to colour by. */
  legend: HTMLElement[];
}

const PLAIN = "var(--node)";
const NOT_FINITE = tint("var(--nan)", 0.55);
const SEVERITIES: Record<Severity, string> = {
  error: tint("var(--vscode-editorError-foreground)", 0.45),
  warning: tint("var(--vscode-editorWarning-foreground)", 0.4),
  info: tint("var(--vscode-editorInfo-foreground)", 0.35),
  hint: tint("var(--vscode-editorInfo-foreground)", 0.15),
};
// An error below this is rounding in f32.
const MIN_ERROR = 1e-6;

export function painter(colouring: Colouring, graph: Graph): Painter {
  const { metrics } = graph;
  const nodes = graph.nodes.filter((node) => !node.module?.isOpen);
  switch (colouring) {
    case "finding":
      return {
        fill: ({ findings }) => (findings[0] ? SEVERITIES[findings[0].severity] : PLAIN),
        caption: () => undefined,
        legend: (["error", "warning", "info"] as const).map((name) =>
          swatch(SEVERITIES[name], name),
        ),
      };
    case "range": {
      const scale = heat(nodes, magnitude, formatNumber);
      return {
        fill: (node) => (node.values?.peak === null ? NOT_FINITE : scale.fill(node)),
        caption: describeRange,
        legend: nodes.some((node) => node.values)
          ? [...scale.legend, swatch(NOT_FINITE, "NaN or Inf")]
          : [],
      };
    }
    case "error": {
      const measure = ({ error }: GraphNode) =>
        typeof error === "string" ? Infinity : (error ?? undefined);
      const scale = heat(nodes, measure, formatError, [MIN_ERROR, 1]);
      return {
        ...scale,
        fill: (node) => (node.error === "NaN" ? NOT_FINITE : scale.fill(node)),
        caption: ({ error }) => (error === null ? undefined : formatError(error)),
      };
    }
    default:
      return heat(
        nodes,
        (node) => node.metrics[colouring] ?? undefined,
        (value) => formatMetric(value, metrics[colouring]),
      );
  }
}

export function describeRange({ values }: GraphNode): string | undefined {
  if (values?.peak === null) {
    return [values.nan ? `${values.nan} NaN` : [], values.inf ? `${values.inf} Inf` : []]
      .flat()
      .join(", ");
  }
  return values && values.min !== null
    ? `${formatNumber(values.min)} to ${formatNumber(values.max)}`
    : undefined;
}

export function formatMetric(value: number, unit: Unit | undefined): string {
  if (unit === "seconds") {
    return `${Number((value * 1e3).toPrecision(2))} ms`;
  }
  return unit === "error" ? formatError(value) : formatNumber(value);
}

export function formatError(error: number | string): string {
  if (typeof error === "string" || error === Infinity) {
    return error === Infinity ? "mismatch" : String(error);
  }
  return error && error < 1e-4
    ? error.toExponential(0)
    : `${Number((error * 100).toPrecision(3))}%`;
}

function magnitude({ values }: GraphNode): number | undefined {
  return values?.peak ?? undefined;
}

/** A logarithmic scale, by default between the least and the greatest measure in sight. */
function heat(
  nodes: GraphNode[],
  measure: (node: GraphNode) => number | undefined,
  format: (value: number) => string,
  limits?: [number, number],
): Painter {
  const measured = nodes.flatMap((node) => measure(node) ?? []);
  const most = Math.max(0, ...measured);
  const [low, high] = limits ?? [Math.min(most, ...measured.filter((value) => value > 0)), most];
  const colour = (share: number) =>
    tint("var(--heat)", 0.04 + 0.56 * Math.min(Math.max(share || 0, 0), 1));
  const when = (node: GraphNode, show: (value: number) => string) => {
    const value = measure(node);
    return value === undefined ? undefined : show(value);
  };
  return {
    fill: (node) =>
      when(node, (value) => colour(Math.log(value / low) / Math.log(high / low))) ?? PLAIN,
    caption: (node) => when(node, format),
    legend: measured.length ? [ramp([colour(0), colour(1)], format(low), format(high))] : [],
  };
}

function tint(colour: string, share: number): string {
  return `color-mix(in srgb, ${colour} ${100 * share}%, var(--node))`;
}
