/** Pans and zooms a drawing: drag or scroll to pan, Ctrl+scroll or pinch to zoom. */

import { NODE, type Point } from "./layout";

const DRAG_PIXELS = 4;
const MARGIN = 16;

export class Camera {
  private x = 0;
  private y = 0;
  private scale = 1;

  constructor(
    private readonly frame: SVGSVGElement,
    private readonly drawing: SVGGElement,
  ) {
    frame.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.drag(event));
    let width = 0;
    new ResizeObserver(() => {
      this.pan(width && frame.clientWidth ? (frame.clientWidth - width) / 2 : 0, 0);
      width = frame.clientWidth || width;
    }).observe(frame);
  }

  /** Keeps a node where it is on the screen, although a new layout has moved it. */
  follow(from: Point, to: Point): void {
    this.pan((from.x - to.x) * this.scale, (from.y - to.y) * this.scale);
  }

  /** Brings a node to the middle, unless it is in sight and the drawing is the same. */
  reveal({ x, y }: Point, isRedrawn: boolean): void {
    const { clientWidth, clientHeight } = this.frame;
    const dx = clientWidth / 2 - (this.x + x * this.scale);
    const dy = clientHeight / 2 - (this.y + y * this.scale);
    const isOutside = (offset: number, room: number, size: number) =>
      Math.abs(offset) > (room - size * this.scale) / 2;
    if (
      isRedrawn ||
      isOutside(dx, clientWidth, NODE.width) ||
      isOutside(dy, clientHeight, NODE.height)
    ) {
      // No room is wasted above the first layer.
      this.pan(dx, Math.min(dy, MARGIN - this.y));
    }
  }

  /** Shows everything; or as much as fits at the scale `least`. */
  fit(least = 0): void {
    const { clientWidth, clientHeight } = this.frame;
    const { x, y, width, height } = this.drawing.getBBox();
    const whole = Math.min(
      (clientWidth - 2 * MARGIN) / width,
      (clientHeight - 2 * MARGIN) / height,
      1,
    );
    this.scale = Math.max(whole, least);
    this.x = clientWidth / 2 - (x + width / 2) * this.scale;
    this.y = Math.max(MARGIN, (clientHeight - height * this.scale) / 2) - y * this.scale;
    this.pan(0, 0);
  }

  zoom(factor: number, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2): void {
    const change = Math.min(Math.max(this.scale * factor, 0.03), 3) / this.scale;
    this.scale *= change;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  private pan(dx: number, dy: number): void {
    this.x += dx;
    this.y += dy;
    this.drawing.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  private scroll(event: WheelEvent): void {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) {
      const { left, top } = this.frame.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
    } else {
      this.pan(-event.deltaX, -event.deltaY);
    }
  }

  private drag(start: PointerEvent): void {
    let last = start;
    this.frame.onpointermove = (event) => {
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!event.buttons) {
        this.frame.onpointermove = null;
      } else if (last !== start || Math.hypot(dx, dy) > DRAG_PIXELS) {
        // Capturing also keeps the drag from ending as a click on a node.
        this.frame.setPointerCapture(event.pointerId);
        this.pan(dx, dy);
        last = event;
      }
    };
  }
}
