/** What the server's commands answer, and what the extension and its views tell each other. */

/** What the user has chosen in this window, over the settings file. */
export interface Choices {
  device?: string;
  precision?: string;
  input?: string[];
  source?: string;
}

/** The answer of `irlens.configure`: the settings in force, and what can be chosen. */
export interface Settings {
  device: string;
  precision: string;
  input: string[];
  source: string | null;
  devices: string[];
  precisions: string[];
  inputNames: string[];
}

export type Severity = "error" | "warning" | "info" | "hint";
/** "finding", "range", "error", or a key of `Graph.metrics`. */
export type Colouring = string;
export type Unit = "number" | "count" | "bytes" | "seconds" | "error";

export interface Position {
  line: number;
  character: number;
}

export interface GraphNode {
  key: string;
  name: string;
  type: string;
  outputs: string[];
  start: Position;
  /** The gravest first. */
  findings: { severity: Severity; message: string }[];
  /** How many of its neighbours are not drawn. */
  hidden: number;
  bodies: { name: string; key: string }[];
  values: {
    min: number | null;
    max: number | null;
    nan: number;
    inf: number;
  } | null;
  /** Null where the last run did not measure it. */
  metrics: Record<string, number | null>;
  error: number | "mismatch" | null;
}

export interface GraphQuery {
  position?: Position;
  select?: string;
  centre?: string | null;
  constants: boolean;
}

export interface Graph {
  nodes: GraphNode[];
  /** Pairs of indices into `nodes`. */
  edges: [number, number][];
  total: number;
  centre: string | null;
  selected: string | null;
  owner: { name: string; key: string } | null;
  /** What else a run measures for each layer. */
  metrics: Record<string, Unit>;
  worst: Record<Colouring, string | null>;
}

export interface TensorQuery {
  layer?: string;
  position?: Position;
  port?: number;
  sample?: number;
  page?: number;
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
    /** The model's own; after a comparison, also the source's and the difference. */
    sides: Side[];
  };
}

export type ToView<Content> = { content: Content } | { status: string; isBusy: boolean };

export type FromGraph =
  | { kind: "ready" | "constants"; constants: boolean }
  | { kind: "select" | "values"; key: string }
  | { kind: "run" | "compare" };

export type FromTensor = { kind: "show"; query: TensorQuery } | { kind: "ready" };
