// The scene page: what the mouse and the keys do.
import { $, ask, bindKeys, clock, finish, report } from "./page.js";
import { drawAbove, drawOverlay, handles } from "./scene-draw.js";
import { drawPanel, focusRow, placeOf } from "./scene-panel.js";
import * as stage from "./scene-stage.js";
import { edit, refresh, remove, state, travel } from "./scene-state.js";

const TOOLS = ["point", "lane", "stop"];
const REACH = 10; // px on the screen within which a click is on a handle
const opened = await ask("open");
let press = null;

const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const near = (pixel, spot) => apart(stage.toScreen(pixel), spot) <= REACH;
const unsaved = () =>
  !state.shown.saved && state.draft.points.length + state.draft.shapes.length > 0;

function nearest(candidates, spot) {
  const away = (handle) => apart(stage.toScreen(handle.pixel), spot);
  return candidates.filter(({ pixel }) => near(pixel, spot)).sort((a, b) => away(a) - away(b))[0];
}

/** The pixel under the pointer, or that of a corner close by: neighbouring lanes share theirs. */
function aim(event, moving = []) {
  const spot = stage.spotOf(event);
  const corners = state.tool === "point" || event.altKey ? [] : handles("lane");
  const still = corners.filter((h) => !h.middle && !moving.some(({ item }) => item === h.item));
  return nearest(still, spot)?.pixel ?? stage.keepInside(stage.toPixel(spot));
}

function place({ item, corner }, pixel) {
  if (item.corners) item.corners[corner] = { at: [...pixel], on_ground: false };
  else item.pixel = pixel;
}

function addPoint(pixel) {
  const { draft } = state;
  if (draft.mode === "rectangle" && draft.points.length >= 4)
    return report(
      new Error("A rectangle has four corners. To add points, switch to x, y in metres."),
    );
  const item = { pixel, text: "" };
  state.chosen = { item };
  edit(() => draft.points.push(item));
  if (draft.mode !== "rectangle") focusRow(item, "text");
  else if (draft.points.length === 4 && !draft.sides[0]) $("side-0").focus();
}

function finishShape() {
  const { sketch, tool, draft } = state;
  if (sketch.length < (tool === "lane" ? 3 : 2)) return;
  const lanes = draft.shapes.filter((shape) => shape.kind === "lane");
  let number = lanes.length + 1;
  while (lanes.some((lane) => lane.name === `Lane ${number}`)) number += 1;
  const item = {
    kind: tool,
    name: tool === "lane" ? `Lane ${number}` : "",
    approach: lanes.findLast((lane) => tool === "lane" || lane.approach)?.approach ?? "",
    corners: sketch.map((at) => ({ at: [...at], on_ground: false })),
  };
  [state.sketch, state.chosen] = [[], { item }];
  edit(() => draft.shapes.push(item));
  focusRow(item, "approach");
}

function click(event, handle) {
  const { sketch, tool } = state;
  const spot = stage.spotOf(event);
  if (tool === "point" && handle) return focusRow(handle.item, "text");
  if (!stage.inPicture(stage.toPixel(spot)) && !sketch.length) return;
  if (tool === "point") return addPoint(aim(event));
  // The far end of a lane can be only a few pixels wide, so Alt also allows a corner that close.
  const closing = !event.altKey && sketch.length > 2 && near(sketch[0], spot);
  const twice = sketch.length > 0 && apart(sketch.at(-1), aim(event)) === 0;
  if (!closing && !twice) sketch.push(aim(event));
  if (closing || twice || tool === "stop") finishShape();
  state.draw();
}

function drag(event) {
  const spot = stage.spotOf(event);
  const { handle } = press;
  if (!handle) stage.pan(spot.map((value, axis) => value - press.spot[axis]));
  press.spot = spot;
  if (!handle) return;
  edit(() => {
    if (!press.moving && handle.middle)
      handle.item.corners.splice(handle.corner, 0, { at: handle.pixel });
    const shared = (other) =>
      other.item.corners && !other.middle && apart(other.pixel, handle.pixel) < 0.2;
    press.moving ??=
      handle.middle || event.altKey ? [handle] : [handle, ...handles().filter(shared)];
    state.pointer = aim(event, press.moving);
    for (const each of press.moving) place(each, state.pointer);
    state.chosen = { item: handle.item, corner: handle.corner };
  }, press);
}

$("stage").onpointerdown = (event) => {
  if (event.button === 2) return;
  report();
  document.activeElement.blur();
  const spot = stage.spotOf(event);
  const handle = state.sketch.length || event.button ? undefined : nearest(handles(), spot);
  press = { spot, handle, dragged: false };
  $("stage").setPointerCapture(event.pointerId);
};
$("stage").onpointermove = (event) => {
  if (press) press.dragged ||= apart(press.spot, stage.spotOf(event)) > 3;
  if (press?.dragged) drag(event);
  else state.pointer = aim(event);
  $("stage").classList.toggle("over", Boolean(nearest(handles(), stage.spotOf(event))));
  stage.magnify(press?.dragged && !press.handle ? null : state.pointer);
  if (state.sketch.length) drawOverlay();
};
$("stage").onpointerup = (event) => {
  if (press && !press.dragged && event.button === 0) click(event, press.handle);
  press = null;
};
$("stage").onpointercancel = () => (press = null);
$("stage").onpointerleave = () => stage.magnify(null);
$("stage").oncontextmenu = (event) => {
  event.preventDefault();
  const handle = nearest(handles(), stage.spotOf(event));
  if (state.sketch.length) undo();
  else if (handle && !handle.middle) remove(handle);
};

function nudge(by) {
  const { item, corner } = state.chosen ?? {};
  const handle = handles().find((h) => h.item === item && h.corner === corner && !h.middle);
  if (!handle) return;
  const pixel = stage.keepInside(handle.pixel.map((value, axis) => value + by[axis]));
  edit(() => place(handle, pixel), state.chosen);
  stage.magnify(pixel);
}

function undo() {
  if (state.sketch.pop()) state.draw();
  else travel(state.past, state.future);
}

function choose(tool) {
  Object.assign(state, { tool, sketch: [], chosen: null }).draw();
}

async function save() {
  await ask("save", { draft: state.draft });
  report();
  await refresh();
}

function showFrame() {
  state.t = Number($("time").value);
  $("frame").src = `frame?t=${state.t}`;
  refresh();
}

state.draft = opened.draft;
state.draw = () => {
  for (const tool of TOOLS) $(`tool-${tool}`).ariaPressed = tool === state.tool;
  $("undo").disabled = !state.past.length && !state.sketch.length;
  $("redo").disabled = !state.future.length;
  $("save").disabled = Boolean(state.shown.saved);
  $("save").textContent = state.shown.saved ? "Saved" : "Save";
  $("grid").ariaPressed = state.grid;
  $("spacing").textContent = state.shown.spacing ? `Grid of ${state.shown.spacing} m` : "Grid";
  drawOverlay();
  drawAbove();
  drawPanel();
};

for (const tool of TOOLS) $(`tool-${tool}`).onclick = () => choose(tool);
$("undo").onclick = undo;
$("redo").onclick = () => travel(state.future, state.past);
$("save").onclick = save;
$("fit").onclick = stage.fit;
$("grid").onclick = () => Object.assign(state, { grid: !state.grid }).draw();
$("done").onclick = async () => {
  if (unsaved()) await save();
  await finish(state.shown.saved ? `The scene is in ${opened.path}.` : "Nothing was drawn.");
};
$("mode").onchange = ({ target }) => {
  const { draft, shown } = state;
  edit(() => {
    // Metres go on from what the other forms gave.
    for (const [index, point] of target.value === "metres" ? draft.points.entries() : [])
      point.text = placeOf(shown.points?.[index]) || point.text;
    draft.mode = target.value;
  });
  target.blur();
};
for (const index of [0, 1]) {
  const input = $(`side-${index}`);
  input.oninput = () => edit(() => (state.draft.sides[index] = input.value), input);
}
$("time").max = opened.seconds ?? 60;
$("time").oninput = () => ($("clock").textContent = clock($("time").value));
$("time").onchange = showFrame;
$("frame").onerror = () => report(new Error("This frame cannot be read. Choose another."));

const keys = {
  ...Object.fromEntries(TOOLS.map((tool, index) => [index + 1, () => choose(tool)])),
  enter: ({ target }) => {
    if (target === $("side-0")) $("side-1").focus();
    else if (target.matches("input")) target.blur();
    else finishShape();
  },
  escape: ({ target }) => (target.matches("input, select") ? target.blur() : choose(state.tool)),
  delete: () => (state.sketch.length ? undo() : state.chosen && remove(state.chosen)),
  g: $("grid").onclick,
  f: stage.fit,
  "-": () => stage.zoom(1 / 1.4),
  "ctrl+z": undo,
  "ctrl+shift+z": $("redo").onclick,
  "ctrl+y": $("redo").onclick,
  "ctrl+s": save,
};
keys.backspace = keys.delete;
keys["+"] = keys["shift++"] = keys["="] = () => stage.zoom(1.4);
for (const [name, step] of Object.entries({
  left: [-1, 0],
  right: [1, 0],
  up: [0, -1],
  down: [0, 1],
})) {
  keys[`arrow${name}`] = () => nudge(step.map((value) => value / 2));
  keys[`shift+arrow${name}`] = () => nudge(step.map((value) => value * 5));
}
bindKeys(keys, ["enter", "escape", "ctrl+z", "ctrl+shift+z", "ctrl+y", "ctrl+s"]);
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());

document.title = `${opened.video} - svbrd scene`;
$("file").textContent = $("file").title = opened.path;
$("time").oninput();
stage.setUp(opened.size, drawOverlay);
showFrame();
