// The draft, its history, and svbrd's latest view of it. All geometry on the ground is svbrd's.
import { ask, report } from "./page.js";

export const state = {
  draft: null,
  shown: {}, // the latest preview, which may be one change behind
  tool: "point",
  chosen: null, // {item, corner}: a point or a shape, and perhaps one of its corners
  sketch: [], // the pixels of a shape that is being drawn
  pointer: null,
  grid: true,
  t: 0,
  past: [],
  future: [],
  draw: () => {},
};

let gesture = null;
let asking = null;
let stale = false;

/** Change the draft. Changes in a row with the same `during` are undone together. */
export function edit(change, during = null) {
  if (during === null || during !== gesture) state.past.push(JSON.stringify(state.draft));
  [gesture, state.future] = [during, []];
  change();
  state.shown.saved = false;
  refresh();
}

export function travel(from, to) {
  if (!from.length) return;
  to.push(JSON.stringify(state.draft));
  [state.draft, state.chosen, gesture] = [JSON.parse(from.pop()), null, null];
  refresh();
}

/** Draw now, and again with svbrd's answer. A drag keeps one request under way, not hundreds. */
export function refresh() {
  stale = true;
  state.draw();
  asking ??= catchUp().finally(() => (asking = null));
  return asking;
}

async function catchUp() {
  document.body.ariaBusy = "true";
  try {
    while (stale) {
      stale = false;
      const asked = [...state.draft.shapes];
      const shown = await ask("preview", { draft: state.draft, t: state.t });
      shown.ofShape = new Map(asked.map((shape, index) => [shape, shown.shapes?.[index]]));
      state.shown = shown;
      state.draw();
    }
  } catch (error) {
    report(error);
  }
  document.body.ariaBusy = "false";
}

/** Where a corner is in the picture. One that is kept in metres may be nowhere. */
export function pixelOf(shape, index) {
  const corner = shape.corners[index];
  const pixel = corner.on_ground ? state.shown.ofShape?.get(shape)?.corners?.[index] : corner.at;
  return pixel?.[0] == null ? null : pixel;
}

export function remove({ item, corner }) {
  const { points, shapes } = state.draft;
  edit(() => {
    const list = item.corners ? shapes : points;
    if (corner !== undefined && item.corners.length > 3) item.corners.splice(corner, 1);
    else list.splice(list.indexOf(item), 1);
    state.chosen = null;
  });
}

const COLOURS = ["#4dd2ff", "#ff9f45", "#7dea7d", "#ff7ad9", "#ffe14d", "#b79cff"];

export const approaches = () =>
  [...new Set(state.draft.shapes.map((shape) => shape.approach.trim()))].filter(Boolean);

export const colourOf = (shape) =>
  COLOURS[approaches().indexOf(shape.approach.trim()) % COLOURS.length] ?? "#e8ebf0";
