// Drawing over the picture, and the view from above.
import { $, make } from "./page.js";
import { inPicture, toScreen } from "./scene-stage.js";
import { colourOf, pixelOf, state } from "./scene-state.js";

const joined = (spots) => spots.map((spot) => spot.join(",")).join(" ");
const line = (spots, name) => make("svg:polyline", { points: joined(spots), class: name });
const ring = ([cx, cy], r, name) => make("svg:circle", { cx, cy, r, class: name });
const text = ([x, y], words, anchor) => make("svg:text", { x, y, "text-anchor": anchor }, words);
const middleOf = (spots) =>
  [0, 1].map((axis) => spots.reduce((sum, spot) => sum + spot[axis], 0) / spots.length);
const isChosen = (item, corner) =>
  state.chosen?.item === item && (corner === undefined || state.chosen.corner === corner);
const known = (spot) => spot?.[0] != null;

/** All that can be dragged with the present tool. A `middle` becomes a corner when it is. */
export function handles(tool = state.tool) {
  const points = state.draft.points.filter((point) => !point.missing);
  if (tool === "point") return points.map((item) => ({ item, pixel: item.pixel }));
  const found = [];
  for (const item of state.draft.shapes.filter((shape) => shape.kind === tool)) {
    const pixels = item.corners.map((_, corner) => pixelOf(item, corner));
    pixels.forEach((pixel, corner) => {
      const next = pixels[(corner + 1) % pixels.length];
      if (pixel) found.push({ item, corner, pixel });
      if (!pixel || !next || tool !== "lane" || !isChosen(item)) return;
      const middle = state.shown.ofShape?.get(item)?.middles?.[corner] ?? middleOf([pixel, next]);
      found.push({ item, corner: corner + 1, pixel: middle, middle: true });
    });
  }
  return found.filter(({ pixel }) => inPicture(pixel));
}

function outline(shape, spots) {
  return make(shape.kind === "lane" ? "svg:polygon" : "svg:polyline", {
    points: joined(spots),
    color: colourOf(shape),
    class: `${shape.kind} ${isChosen(shape) ? "chosen" : ""}`,
  });
}

function pointClass(point, index) {
  const suspect = state.shown.points?.[index]?.suspect;
  const look = point.missing ? "missing" : suspect ? "suspect" : "";
  return `point ${look} ${isChosen(point) ? "chosen" : ""}`;
}

export function drawOverlay() {
  const { draft, shown, tool, sketch, pointer } = state;
  const [parts, names] = [[], []];
  for (const ends of (state.grid && shown.grid) || []) parts.push(line(ends.map(toScreen), "grid"));
  for (const shape of draft.shapes) {
    const found = shown.ofShape?.get(shape);
    // Only svbrd knows where metres are in the picture, and how the lens bends an edge.
    const pieces =
      found?.middles || shape.corners.some((corner) => corner.on_ground)
        ? (found?.pieces ?? [])
        : [shape.corners.map((corner) => corner.at)];
    parts.push(...pieces.map((piece) => outline(shape, piece.map(toScreen))));
    if (pieces.length && shape.kind === tool) {
      const number = draft.shapes.filter((other) => other.kind === tool).indexOf(shape) + 1;
      const name = tool === "stop" ? shape.approach : isChosen(shape) ? shape.name : number;
      names.push(text(toScreen(middleOf(pieces[0])), name, "middle"));
    }
  }
  if (tool === "point" && draft.mode === "rectangle") {
    const spots = draft.points.map((point) => toScreen(point.pixel));
    parts.push(line(spots.length === 4 ? [...spots, spots[0]] : spots, "sketch"));
    for (const [index, side] of spots.length === 4 ? draft.sides.entries() : []) {
      const words = side && `${side.replace(/\s*m\s*$/, "")} m`;
      names.push(text(middleOf(spots.slice(index, index + 2)), words, "middle"));
    }
  }
  draft.points.forEach((point, index) => {
    const [spot, lands] = [toScreen(point.pixel), shown.points?.[index]?.lands];
    if (known(lands) && tool === "point") parts.push(line([spot, toScreen(lands)], "residual"));
    parts.push(ring(spot, 8, pointClass(point, index)), ring(spot, 0.5, pointClass(point, index)));
    if (tool === "point") names.push(text([spot[0] + 11, spot[1] - 8], index + 1));
  });
  for (const { item, corner, pixel, middle } of tool === "point" ? [] : handles()) {
    const name = middle ? "middle" : isChosen(item, corner) ? "chosen" : "";
    parts.push(ring(toScreen(pixel), middle ? 3.5 : 4, `handle ${name}`));
  }
  if (sketch.length) parts.push(line([...sketch, pointer].filter(known).map(toScreen), "sketch"));
  parts.push(...sketch.map((pixel) => ring(toScreen(pixel), 4, "handle chosen")));
  $("overlay").replaceChildren(...parts, ...names);
}

export function drawAbove() {
  const { above, ofShape } = state.shown;
  $("above").toggleAttribute("hidden", !above);
  if (!above) return;
  const [width, height] = above.size;
  const backdrop = $("above").querySelector("image") ?? make("svg:image", { width, height });
  if (backdrop.getAttribute("href") !== above.picture) backdrop.setAttribute("href", above.picture);
  const parts = [...ofShape.keys()].flatMap((shape, index) =>
    above.shapes[index].every(known) ? [outline(shape, above.shapes[index])] : [],
  );
  above.points.forEach((spot, index) => {
    if (!known(spot) || !state.draft.points[index]) return;
    parts.push(ring(spot, 9, pointClass(state.draft.points[index], index)));
    parts.push(text([spot[0] + 13, spot[1] - 9], index + 1));
  });
  const [left, low] = [20, height - 20];
  parts.push(line([left, left + above.bar.pixels].map((x) => [x, low]), "bar"));
  parts.push(text([left, low - 12], `${above.bar.metres} m`), text([left, 34], "From above"));
  $("above").setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("above").replaceChildren(backdrop, ...parts);
}
