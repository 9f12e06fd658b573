// The picture under the scene's overlays: zooming, moving and the magnifier.
import { $ } from "./page.js";

const MAGNIFIED = 4; // times the zoom of the picture
let size = [1, 1];
let aspect = [1, 1]; // a pixel's shape
let scale = 1;
let origin = [0, 0];
let changed = () => {};

const along = (axis) => scale * aspect[axis];
export const toScreen = (pixel) => pixel.map((value, axis) => origin[axis] + value * along(axis));
export const toPixel = (spot) => spot.map((value, axis) => (value - origin[axis]) / along(axis));
export const inPicture = (pixel) => pixel.every((value, axis) => value >= 0 && value <= size[axis]);
export const keepInside = (pixel) =>
  pixel.map((value, axis) => Math.round(Math.min(Math.max(value, 0), size[axis]) * 10) / 10);

export function spotOf(event) {
  const box = $("stage").getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

const room = () => [$("stage").clientWidth, $("stage").clientHeight];
const fitting = () =>
  Math.min(...room().map((side, axis) => (side - 24) / size[axis] / aspect[axis]));

export function pan(by) {
  // Some of the picture always stays in sight.
  origin = origin.map((value, axis) =>
    Math.min(Math.max(value + by[axis], 60 - size[axis] * along(axis)), room()[axis] - 60),
  );
  const stretch = `scale(${along(0)}, ${along(1)})`;
  $("frame").style.transform = `translate(${origin[0]}px, ${origin[1]}px) ${stretch}`;
  $("frame").classList.toggle("close", scale > 5);
  changed();
}

export function zoom(factor, about = room().map((side) => side / 2)) {
  const pixel = toPixel(about);
  scale = Math.min(Math.max(scale * factor, fitting() / 2), 24);
  origin = about.map((value, axis) => value - pixel[axis] * along(axis));
  pan([0, 0]);
}

export function fit() {
  scale = fitting();
  origin = room().map((side, axis) => (side - size[axis] * along(axis)) / 2);
  pan([0, 0]);
}

export function magnify(pixel) {
  const glass = $("magnifier");
  glass.hidden = !pixel || !inPicture(pixel) || !$("frame").naturalWidth;
  if (glass.hidden) return;
  const [x, y] = toScreen(pixel);
  glass.classList.toggle("left", x > room()[0] - 260 && y < 260);
  const pen = glass.getContext("2d");
  const [side, half] = [glass.width, glass.width / 2];
  const span = side / Math.min(Math.max(scale * MAGNIFIED, MAGNIFIED), 32);
  pen.fillRect(0, 0, side, side);
  const wide = span / aspect[0];
  pen.drawImage($("frame"), pixel[0] - wide / 2, pixel[1] - span / 2, wide, span, 0, 0, side, side);
  pen.strokeStyle = "#ff4545";
  pen.stroke(new Path2D(`M0 ${half}H${half - 4}m8 0H${side}M${half} 0V${half - 4}m0 8V${side}`));
}

export function setUp(lens, onChange) {
  [size, aspect, changed] = [lens.image_size, [lens.pixel_aspect, 1], onChange];
  new ResizeObserver(() => room()[0] && fit()).observe($("stage"));
  const wheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-Math.max(-120, Math.min(event.deltaY, 120)) / 400), spotOf(event));
  };
  $("stage").addEventListener("wheel", wheel, { passive: false });
}
