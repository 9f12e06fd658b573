// The scene page: what the mouse and the keys do.
import { $, ask, bindKeys, clock, inTurn, report } from "./page.js";
import { drawAbove, drawOverlay, handles } from "./scene-draw.js";
import { done, save, unsaved } from "./scene-file.js";
import { drawPanel, focusRow, untouched } from "./scene-panel.js";
import * as stage from "./scene-stage.js";
import { edit, refresh, remove, state, travel } from "./scene-state.js";

const TOOLS = ["point", "lane", "stop"];
const REACH = 10; // px on the screen within which a click is on a handle
const SLIP = 5; // px on the screen that a hand moves during a click or a double click
const opened = await ask("open", { tab: state.tab });
let press = null;
let clicked = { spot: [NaN, NaN], time: 0 };

const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const near = (pixel, spot) => apart(stage.toScreen(pixel), spot) <= REACH;
const corners = () => [...handles("lane"), ...handles("stop")].filter(({ middle }) => !middle);
/** The handle with those that lie on it, which move as one. */
const shared = (handle) =>
  handle.item.corners ? corners().filter(({ pixel }) => apart(pixel, handle.pixel) < 0.2) : [handle];

function nearest(candidates, spot) {
  const away = (handle) => apart(stage.toScreen(handle.pixel), spot);
  return candidates.filter(({ pixel }) => near(pixel, spot)).sort((a, b) => away(a) - away(b))[0];
}

/** The pixel under the pointer, or that of a corner close by: neighbouring lanes share theirs. */
function aim(event, moving = []) {
  const spot = stage.spotOf(event);
  const all = state.tool === "point" || event.altKey ? [] : corners();
  const still = all.filter((h) => !moving.some(({ item }) => item === h.item));
  return nearest(still, spot)?.pixel ?? stage.keepInside(stage.toPixel(spot));
}

/** A corner that has snapped to another is the very same, even if that was typed in metres. */
function cornerAt(pixel, moving = []) {
  const own = (handle) => moving.some(({ item }) => item === handle.item);
  const other = corners().find((handle) => !own(handle) && apart(handle.pixel, pixel) === 0);
  return structuredClone(other?.item.corners[other.corner] ?? { at: pixel, on_ground: false });
}

function place(moving, pixel) {
  for (const { item, corner } of moving)
    if (item.corners) item.corners[corner] = cornerAt(pixel, moving);
    else Object.assign(item, { pixel, t: state.t, missing: false });
}

function addPoint(pixel) {
  const { mode, points, sides } = state.draft;
  const away = (point) => apart(point.pixel, pixel);
  const [deleted] = points.filter((point) => point.missing).sort((a, b) => away(a) - away(b));
  if (mode === "rectangle" && points.length >= 4 && !deleted)
    return report(
      new Error("A rectangle has four corners. To add points, switch to x, y in metres."),
    );
  const item = deleted ?? { key: crypto.randomUUID(), metres: "", degrees: "" };
  state.chosen = { item };
  edit(() => {
    place([{ item }], pixel);
    if (!deleted) points.push(item);
  });
  if (mode !== "rectangle") focusRow(item, "place");
  else if (points.length === 4 && !sides[0]) $("side-0").focus();
}

function finishShape() {
  const { sketch, tool, draft } = state;
  if (sketch.length < (tool === "lane" ? 3 : 2)) return;
  const lanes = draft.shapes.filter((shape) => shape.kind === "lane");
  let number = lanes.length + 1;
  while (lanes.some((lane) => lane.name === `Lane ${number}`)) number += 1;
  const item = {
    key: crypto.randomUUID(),
    kind: tool,
    name: tool === "lane" ? `Lane ${number}` : "",
    approach: lanes.findLast((lane) => tool === "lane" || lane.approach)?.approach ?? "",
    corners: sketch.map((pixel) => cornerAt(pixel)),
  };
  [state.sketch, state.chosen] = [[], { item }];
  edit(() => draft.shapes.push(item));
  focusRow(item, "approach");
}

function click(event, handle) {
  const { sketch, tool } = state;
  const spot = stage.spotOf(event);
  const double = event.timeStamp - clicked.time < 500 && apart(clicked.spot, spot) <= SLIP;
  clicked = { spot, time: event.timeStamp };
  if (tool === "point" && handle) return focusRow(handle.item, "place");
  if (handle && !event.shiftKey) {
    state.chosen = { item: handle.item, corner: handle.middle ? undefined : handle.corner };
    return state.draw();
  }
  if (!sketch.length && !stage.inPicture(stage.toPixel(spot))) return;
  if (tool === "point") return addPoint(aim(event));
  // The far end of a lane can be only a few pixels wide, so Alt also allows a corner that close.
  const closing = !event.altKey && sketch.length > 2 && near(sketch[0], spot);
  const fromLast = sketch.length ? apart(...[sketch.at(-1), aim(event)].map(stage.toScreen)) : NaN;
  const again = fromLast === 0 || (!event.altKey && fromLast <= SLIP && (double || fromLast < 3));
  if (!closing && !again) sketch.push(aim(event));
  if (closing || again || tool === "stop") finishShape();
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
      handle.item.corners.splice(handle.corner, 0, cornerAt(handle.pixel));
    press.moving ??= handle.middle || event.altKey ? [handle] : shared(handle);
    state.pointer = aim(event, press.moving);
    place(press.moving, state.pointer);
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
  state.dragging = true;
  $("stage").setPointerCapture(event.pointerId);
};
$("stage").onpointermove = (event) => {
  if (press) press.dragged ||= apart(press.spot, stage.spotOf(event)) > SLIP - 1;
  if (press?.dragged) drag(event);
  else state.pointer = aim(event);
  $("stage").classList.toggle("over", Boolean(nearest(handles(), stage.spotOf(event))));
  stage.magnify(press?.dragged && !press.handle ? null : state.pointer);
  if (state.sketch.length) drawOverlay();
};
$("stage").onpointerup = (event) => {
  if (press && !press.dragged && event.button === 0) click(event, press.handle);
};
$("stage").onlostpointercapture = () => ([press, state.dragging] = [null, false]);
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
  edit(() => place(shared(handle), pixel), state.chosen);
  stage.magnify(pixel);
}

function undo() {
  if (state.sketch.pop()) state.draw();
  else travel(state.past, state.future);
}

const drop = () => Object.assign(state, { sketch: [], chosen: null }).draw();

/** An action that first finishes the lane being drawn, if that has corners enough. */
const finishing = (action) => () => {
  finishShape();
  for (const field of untouched) field.blur();
  action();
};
const choose = (tool) =>
  finishing(() => {
    state.tool = tool;
    drop();
  });

function showFrame() {
  state.t = Number($("time").value);
  $("frame").src = `frame?t=${state.t}`;
  refresh();
}

Object.assign(state, { version: opened.version, draft: opened.draft });
Object.assign(state, JSON.parse(sessionStorage.drawing ?? "{}"));
state.draw = () => {
  const saved = Boolean(state.shown.saved) && !unsaved();
  sessionStorage.drawing = JSON.stringify({ tool: state.tool, sketch: state.sketch });
  for (const tool of TOOLS) $(`tool-${tool}`).ariaPressed = tool === state.tool;
  $("undo").disabled = !state.past.length && !state.sketch.length;
  $("redo").disabled = !state.future.length;
  $("save").disabled = saved;
  $("save").textContent = saved ? "Saved" : "Save";
  $("grid").ariaPressed = state.grid;
  $("spacing").textContent = state.shown.spacing ? `Grid of ${state.shown.spacing} m` : "Grid";
  drawOverlay();
  drawAbove();
  drawPanel();
};

for (const tool of TOOLS) $(`tool-${tool}`).onclick = choose(tool);
$("undo").onclick = undo;
$("redo").onclick = () => travel(state.future, state.past);
$("save").onclick = finishing(save);
$("fit").onclick = stage.fit;
$("grid").onclick = () => Object.assign(state, { grid: !state.grid }).draw();
$("done").onclick = finishing(done);
$("mode").onchange = ({ target }) => {
  const mode = target.value;
  target.blur();
  // At once, for the next click may come before svbrd has converted the numbers.
  const asked = { version: state.version, draft: structuredClone(state.draft), mode };
  edit(() => {
    state.draft.mode = mode;
    state.draft.points = state.draft.points.filter((point) => !point.missing);
  });
  inTurn(async () => {
    const { origin, points } = await ask("mode", asked);
    state.draft.origin = origin;
    for (const point of state.draft.points) {
      const [was, now] = [asked.draft.points, points].map((all) => all.find((p) => p.key === point.key));
      for (const form of now ? ["metres", "degrees"] : [])
        if (point[form] === was[form]) point[form] = now[form];
    }
    await refresh();
  });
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
  ...Object.fromEntries(TOOLS.map((tool, index) => [index + 1, choose(tool)])),
  enter: ({ target }) => {
    if (target === $("side-0")) $("side-1").focus();
    else if (target.matches("input")) target.blur();
    else finishShape();
  },
  escape: ({ target }) => (target.matches("input, select") ? target.blur() : drop()),
  delete: () => (state.sketch.length ? undo() : state.chosen && remove(state.chosen)),
  g: $("grid").onclick,
  f: stage.fit,
  "-": () => stage.zoom(1 / 1.4),
  "ctrl+z": undo,
  "ctrl+shift+z": $("redo").onclick,
  "ctrl+y": $("redo").onclick,
  "ctrl+s": $("save").onclick,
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
// A digit that is the first key after a lane is finished means the next tool, not an approach.
$("rows").onkeydown = (event) => {
  if (!untouched.has(event.target) || !TOOLS[event.key - 1]) return;
  event.preventDefault();
  keys[event.key]();
};

document.title = `${opened.video} - svbrd scene`;
$("file").textContent = $("file").title = opened.path;
$("time").oninput();
stage.setUp(opened.lens, drawOverlay);
showFrame();
