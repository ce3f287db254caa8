/** What the server's commands answer, and what the extension and its views tell each other. */

/** What the user has chosen in this window, over the settings file. */
export interface Choices {
  device?: string;
  precision?: string;
  input?: string[];
  prompt?: string;
  steps?: number;
  source?: string;
}

/** The answer of `irlens.configure`: the settings in force, and what can be chosen. */
export interface Settings {
  device: string;
  precision: string;
  input: string[];
  prompts: string[];
  /** The file that the prompts come from. */
  promptFile: string | null;
  steps: number;
  source: string | null;
  devices: string[];
  precisions: string[];
  inputNames: string[];
  /** Changes with whatever a run's values depend on, but the text. */
  fingerprint: string;
}

export type Severity = "error" | "warning" | "info" | "hint";
/** "finding", "range", "error", or a key of `Graph.metrics`. */
export type Colouring = string;
export type Unit = "number" | "count" | "bytes" | "seconds" | "error";

export interface Position {
  line: number;
  character: number;
}

/** A layer, or a module, which then has the worst of what is inside it. */
export interface GraphNode {
  key: string;
  name: string;
  /** What tells it from its neighbours. */
  label: string;
  type: string;
  outputs: string[];
  /** The index of the open module that it is in. */
  parent: number | null;
  /** `repeat` is its number among the blocks that are alike, from 1, and their count. */
  module: { layers: number; isOpen: boolean; repeat: [number, number] | null } | null;
  /** The gravest first. */
  findings: { severity: Severity; message: string }[];
  /** How many further blocks it feeds, to which no edge is drawn. */
  hidden: number;
  bodies: { name: string; key: string }[];
  values: {
    min: number | null;
    max: number | null;
    nan: number;
    inf: number;
    /** The largest magnitude that is no mask's; null for NaN, or an Inf that was not meant. */
    peak: number | null;
  } | null;
  /** Null where it was not measured. */
  metrics: Record<string, number | null>;
  error: number | "mismatch" | "NaN" | null;
}

export interface GraphOptions {
  constants: boolean;
  /** The modules that the user has opened or closed, by key. */
  toggled: Record<string, boolean>;
  search: string;
}

export interface GraphQuery extends GraphOptions {
  position?: Position;
  select?: string;
  /** What the last answer selected. Another selection opens the modules around it. */
  previous?: string;
}

export interface Graph {
  /** A module comes before what is in it. */
  nodes: GraphNode[];
  /** Pairs of indices into `nodes`, which have the same parent. */
  edges: [number, number][];
  total: number;
  selected: string | null;
  start: Position | null;
  toggled: Record<string, boolean>;
  owner: { name: string; key: string } | null;
  /** What else was measured for each layer. */
  metrics: Record<string, Unit>;
  worst: Record<Colouring, string | null>;
  /** The keys that "Next" goes through, from the worst on. */
  ranked: Record<Colouring, string[]>;
  /** For each colouring, the command that measures it, and why what that gave no longer holds. */
  origins: Record<Colouring, { command: Measuring; outdatedBy: string | null }>;
  matches: string[];
}

export type Measuring = "run" | "compare" | "profile";

export interface TensorQuery {
  layer?: string;
  position?: Position;
  port?: number;
  sample?: number;
  page?: number;
  /** From 1. */
  step?: number;
  channelsLast?: boolean;
  worstFirst?: boolean;
  /** Whether the values of the last answer will do. */
  reuse?: boolean;
}

export interface Side {
  title: string;
  statistics: {
    min: number | null;
    max: number | null;
    mean: number | null;
    std: number | null;
    nan: number;
    inf: number;
  };
  histogram: { low: number; high: number; counts: number[] };
  /** Little-endian float32 in base64: one map after the other, row by row. */
  maps: string;
}

export interface Tensor {
  layer: string;
  name: string;
  type: string;
  description: string;
  note: string | null;
  port: number;
  ports: number;
  /** The step of the run that is shown, from 1, and how many there are. */
  step: number;
  steps: number;
  picture: {
    tensor: string;
    sample: number;
    samples: number;
    page: number;
    pages: number;
    /** Null for a tensor without a channel axis. */
    channelsLast: boolean | null;
    worstFirst: boolean;
    channels: number[];
    channelCount: number;
    height: number;
    width: number;
    /** The rows and columns that one pixel stands for. */
    step: [number, number];
    /** One for each pixel, where the axis runs along a text; else none. */
    rowTokens: string[];
    columnTokens: string[];
    /** The model's own; after a comparison, also the source's and the difference. */
    sides: Side[];
  };
}

export type ToView<Content> =
  | { content: Content; uri: string; isOutdated?: boolean }
  | { status: string; isBusy: boolean; again?: TensorQuery };

export type ToTensor = ToView<Tensor>;

/** What VS Code keeps of a view when the window is reloaded. */
export interface ViewState {
  uri: string;
  layer?: string;
  options?: GraphOptions;
  colouring?: Colouring;
}

export type FromGraph =
  | { kind: "options"; options: GraphOptions }
  | { kind: "select" | "values"; key: string }
  | { kind: Measuring };

export type FromTensor = { kind: "show"; query: TensorQuery } | { kind: "ready" };
