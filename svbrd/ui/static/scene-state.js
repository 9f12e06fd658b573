// The draft, its history, and svbrd's latest view of it. All geometry on the ground is svbrd's.
import { ask, busy, report } from "./page.js";

export const state = {
  tab: (sessionStorage.tab ??= crypto.randomUUID()),
  version: 0, // of the file, that the draft started from
  draft: null,
  shown: {}, // the latest preview, which may be one change behind
  tool: "point",
  chosen: null, // {item, corner}: a point or a shape, and perhaps one of its corners
  sketch: [], // the pixels of a shape that is being drawn
  pointer: null,
  dragging: false,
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

/** Take another draft. What is in both stays the same object, so that typing in its row goes on. */
export function adopt(draft) {
  for (const list of ["points", "shapes"]) {
    const known = new Map(state.draft[list].map((item) => [item.key, item]));
    draft[list] = draft[list].map((item) => Object.assign(known.get(item.key) ?? {}, item));
  }
  [state.draft, state.chosen, gesture] = [draft, null, null];
}

export function travel(from, to) {
  if (!from.length) return;
  to.push(JSON.stringify(state.draft));
  adopt(JSON.parse(from.pop()));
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
  busy(1);
  try {
    while (stale) {
      stale = false;
      const asked = [...state.draft.shapes];
      const { tab, version, draft, t } = state;
      const shown = await ask("preview", { tab, version, draft, t });
      shown.saved &&= !stale;
      shown.ofShape = new Map(asked.map((shape, index) => [shape, shown.shapes?.[index]]));
      state.shown = shown;
      state.draw();
    }
  } catch (error) {
    report(error);
  }
  busy(-1);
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
    // A rectangle's sides go by its corners' numbers, which must therefore stay.
    const numbered = list === points && state.draft.mode === "rectangle" && points.length === 4;
    if (corner !== undefined && item.corners.length > 3) item.corners.splice(corner, 1);
    else if (numbered) item.missing = true;
    else list.splice(list.indexOf(item), 1);
    if (points.every((point) => point.missing)) points.length = 0;
    state.chosen = null;
  });
}

const COLOURS = ["#4dd2ff", "#ff9f45", "#7dea7d", "#ff7ad9", "#ffe14d", "#b79cff"];

export const approaches = () =>
  [...new Set(state.draft.shapes.map((shape) => shape.approach.trim()))].filter(Boolean);

export const colourOf = (shape) =>
  COLOURS[approaches().indexOf(shape.approach.trim()) % COLOURS.length] ?? "#e8ebf0";
