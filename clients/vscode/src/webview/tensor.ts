/** The tensor view. */

import type { FromTensor, Tensor, TensorQuery, ToTensor, ViewState } from "../protocol";
import { button, checkbox, fill, formatNumber, html } from "./dom";
import { drawSummary } from "./histogram";
import { ramp, swatch } from "./legend";
import { INFINITE, NAN, type Range, colourOf, css, decode, drawMap, finiteRange } from "./maps";
import "./common.css";
import "./tensor.css";

const editor = acquireVsCodeApi<ViewState>();
const post = (message: FromTensor) => editor.postMessage(message);

/** A longer text shows its tokens only under the pointer. */
const MAX_ROW_LABELS = 32;

let shown: Tensor | undefined;
let hasOwnScales = false;

const status = html("p", { role: "status" });
const content = html("main");
fill(document.body, status, content);

window.addEventListener("message", ({ data }: MessageEvent<ToTensor>) => {
  const isBusy = "isBusy" in data && data.isBusy;
  content.ariaBusy = String(isBusy);
  const isOutdated = "content" in data && !!data.isOutdated;
  const again = "status" in data && data.again;
  fill(
    status,
    "status" in data && !(isBusy && shown) && `${data.status} `,
    isOutdated &&
      html("b", { className: "outdated" }, "Outdated: the model or its settings have changed."),
    again && button("Run again", () => post({ kind: "show", query: again })),
  );
  document.body.classList.toggle("is-outdated", isOutdated);
  if ("content" in data) {
    editor.setState({ uri: data.uri, layer: data.content.layer });
  }
  if (!isBusy) {
    shown = "content" in data ? data.content : undefined;
    draw();
  }
});
// The maps are pixels, which a change of theme would leave as they are.
new MutationObserver(draw).observe(document.body, { attributeFilter: ["class"] });
post({ kind: "ready" });

function draw(): void {
  if (!shown) {
    return void fill(content);
  }
  const { name, type, description, note, picture } = shown;
  const isCompared = picture.sides.length > 1;
  content.className = isCompared ? "compared" : "";
  fill(
    content,
    html(
      "div",
      { className: "bar" },
      html("h1", { className: "name" }, name),
      html("span", { className: "quiet" }, `${type} ${picture.tensor} · ${description}`),
      button("Run again", () => ask({ reuse: false })),
    ),
    note && html("p", { className: "quiet" }, note),
    html(
      "div",
      { className: "row" },
      ...picture.sides.map((side) => drawSummary(side, isCompared)),
    ),
    drawControls(shown),
    ...drawMaps(shown),
  );
}

function ask(change: TensorQuery): void {
  const { layer, port, step, picture } = shown!;
  const { sample, page, channelsLast, worstFirst } = picture;
  const query = {
    layer,
    port,
    step,
    sample,
    page,
    channelsLast: channelsLast ?? undefined,
    worstFirst,
    reuse: true,
  };
  post({ kind: "show", query: { ...query, ...change } });
}

function drawControls({ port, ports, step, steps, picture }: Tensor): HTMLElement {
  const { sample, samples, page, pages, channelsLast, worstFirst, channelCount } = picture;
  const hasChannels = channelCount > 1;
  return html(
    "div",
    { className: "bar controls" },
    stepper("Output", port, ports, 0, (to) => ask({ port: to, page: 0, channelsLast: undefined })),
    stepper("Step", step - 1, steps, 1, (to) => ask({ step: to + 1 })),
    stepper("Sample", sample, samples, 0, (to) => ask({ sample: to })),
    stepper("Page", page, pages, 1, (to) => ask({ page: to })),
    hasChannels && checkbox("Worst first", worstFirst, (to) => ask({ worstFirst: to, page: 0 })),
    channelsLast !== null &&
      checkbox("Channels last", channelsLast, (to) => ask({ channelsLast: to, page: 0 })),
    hasChannels &&
      checkbox("Scale each channel", hasOwnScales, (to) => {
        hasOwnScales = to;
        draw();
      }),
  );
}

/** `first` is what the first one is called: 0 for an index into the tensor. */
function stepper(
  label: string,
  at: number,
  count: number,
  first: number,
  go: (to: number) => void,
) {
  const step = (sign: string, name: string, to: number) =>
    Object.assign(
      button(sign, () => go(to), to < 0 || to >= count),
      { ariaLabel: `${name} ${label.toLowerCase()}` },
    );
  const text = first ? `${label} ${at + first} of ${count}` : `${label} ${at}`;
  return (
    count > 1 &&
    html(
      "span",
      { className: "key" },
      step("‹", "Previous", at - 1),
      text,
      step("›", "Next", at + 1),
    )
  );
}

function drawMaps({ picture }: Tensor): HTMLElement[] {
  const { sides, channels, channelCount, width, height, step } = picture;
  const size = width * height;
  const values = sides.map((side) => decode(side.maps));
  const whole = sides.map(({ histogram }): Range => [histogram.low, histogram.high]);
  const figures = channels.flatMap((channel, index) => {
    const maps = values.map((all) => all.subarray(index * size, (index + 1) * size));
    return maps.map((map, side) => {
      // The model and its source share a scale; their difference has its own.
      const range = hasOwnScales ? finiteRange(side < 2 ? maps.slice(0, 2) : [map]) : whole[side]!;
      return drawFigure(map, picture, range, channelCount > 1 ? `channel ${channel}` : "");
    });
  });
  const grid = html("div", { className: sides.length > 1 ? "row" : "maps" }, ...figures);
  grid.classList.toggle("few", channels.length <= 4);
  const legend = html(
    "div",
    { className: "bar" },
    ...(hasOwnScales ? [] : whole.filter((_, side) => side !== 1)).map((range, index) =>
      drawScale(range, index ? "difference " : ""),
    ),
    swatch(css(NAN), "NaN"),
    swatch(css(INFINITE), "Inf"),
    step[0] * step[1] > 1 &&
      html("span", { className: "quiet" }, `A pixel is the extreme of ${step.join("×")} values.`),
  );
  return [legend, grid];
}

function drawScale([low, high]: Range, label: string): HTMLElement {
  const colours = Array.from({ length: 17 }, (_, at) =>
    css(colourOf(low + ((high - low) * at) / 16, [low, high])),
  );
  return ramp(colours, label + formatNumber(low), formatNumber(high));
}

function drawFigure(
  map: Float32Array,
  { width, step, rowTokens, columnTokens }: Tensor["picture"],
  range: Range,
  name: string,
): HTMLElement {
  const canvas = drawMap(map, width, range);
  const fault = map.some(Number.isNaN) ? "NaN" : !map.every(Number.isFinite) && "Inf";
  const caption = html("figcaption", { className: "quiet" });
  const rest = () =>
    fill(caption, name, fault && html("span", { className: "fault" }, ` ${fault}`));
  canvas.onmouseleave = rest;
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const cell = (offset: number, pixels: number, count: number) =>
      Math.min(Math.max(Math.floor((offset / pixels) * count), 0), count - 1);
    const [row, column] = [
      cell(offsetY, canvas.clientHeight, canvas.height),
      cell(offsetX, canvas.clientWidth, width),
    ];
    const place = [
      position(row * step[0], rowTokens[row]),
      position(column * step[1], columnTokens[column]),
    ];
    fill(caption, `[${place.join(",")}] ${formatNumber(map[row * width + column] ?? null)}`);
  };
  const labels = rowTokens.length <= MAX_ROW_LABELS ? rowTokens : [];
  const rows = html("div", { className: "quiet" }, ...labels.map((text) => html("span", {}, text)));
  const drawing = labels.length ? html("div", { className: "tokens" }, rows, canvas) : canvas;
  return html("figure", {}, drawing, rest());
}

function position(index: number, token: string | undefined): string {
  return token === undefined ? String(index) : `${index} ${JSON.stringify(token)}`;
}
