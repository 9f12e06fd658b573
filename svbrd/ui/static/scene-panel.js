// The side panel: a row for each point, lane or stop line, and what svbrd makes of them.
import { $, make } from "./page.js";
import { approaches, colourOf, edit, remove, state } from "./scene-state.js";

const HINTS = {
  rectangle:
    "Click the corners of a rectangle that lies flat on the road, such as the ends of lane " +
    "markings, and type its sides. The larger, the better.",
  points:
    "Click points on the road's surface and type where each is. Four are enough; with six or " +
    "more, spread wide, a wrong one is found for you.",
  lane:
    "Click around a lane and press Enter. Lanes that wait at the same light share an approach, " +
    "such as EB. Leave it empty for a lane that leads away.",
  stop: "Click the two ends of a stop line, across all the lanes of its approach.",
};
const rows = new Map(); // by point or shape. A row is kept so that typing in it is not interrupted.

function field(item, key, label) {
  let visit; // all that is typed in one visit is undone together
  return make("input", {
    type: "text",
    class: key,
    maxlength: 200,
    placeholder: label,
    "aria-label": label,
    list: key === "approach" ? "approaches" : undefined,
    onfocus: () => {
      [visit, state.chosen] = [{}, { item }];
      state.draw();
    },
    oninput: (event) => edit(() => (item[key] = event.target.value), visit),
  });
}

function newRow(item) {
  const fields = item.corners
    ? [field(item, "approach", "approach")]
    : [field(item, "text", "place")];
  if (item.kind === "lane") fields.unshift(field(item, "name", "name"));
  const cross = make("button", { "aria-label": "Delete", onclick: () => remove({ item }) }, "×");
  return make("div", { class: "row" }, make("b"), ...fields, make("output"), cross);
}

function setText(input, text) {
  if (input.value !== text) input.value = text;
}

function fillPoint(row, point, found = {}) {
  const [input, { mode }] = [row.querySelector("input"), state.draft];
  input.readOnly = mode === "rectangle";
  input.placeholder = { metres: "x, y", degrees: "latitude, longitude", rectangle: "" }[mode];
  setText(input, input.readOnly ? placeOf(found) : point.text);
  input.ariaInvalid = Boolean(found.error && point.text);
  row.classList.toggle("suspect", Boolean(found.suspect));
  row.querySelector("output").value =
    found.pixels == null
      ? ""
      : `${found.pixels.toFixed(1)} px, ${found.metres?.toFixed(2) ?? "?"} m`;
}

export const placeOf = (found) => (found?.world?.[0] == null ? "" : found.world.join(", "));

function verdicts() {
  const { draft, shown } = state;
  const note = (words, kind = "") => make("p", { class: `note ${kind}` }, words);
  if (!shown.points) return [];
  const typo = shown.points.findIndex((point, index) => point.error && draft.points[index]?.text);
  if (typo >= 0) return [note(`Point ${typo + 1}: ${shown.points[typo].error}.`, "bad")];
  if (shown.problem) return [note(shown.problem, shown.points.some((m) => m.lands) ? "bad" : "")];
  const suspect = shown.points.findIndex((point) => point.suspect);
  if (suspect >= 0)
    return [note(`Check point ${suspect + 1}: the others agree without it.`, "bad")];
  const worst = (unit) => Math.max(...shown.points.map((point) => point[unit]));
  const agreement =
    shown.points.length > 4
      ? `The points agree within ${worst("pixels").toFixed(1)} px and ${worst("metres").toFixed(2)} m.`
      : "Four points always fit, so check that the grid follows the road.";
  const height = shown.camera_height
    ? ` The camera is ${shown.camera_height.toFixed(1)} m high.`
    : "";
  const lens = make("p", { class: "dim" }, shown.lens ?? "");
  return [note(agreement + height, "good"), ...shown.notes.map((words) => note(words)), lens];
}

export function drawPanel() {
  const { draft, shown, tool } = state;
  const items = tool === "point" ? draft.points : draft.shapes.filter((shape) => shape.kind === tool);
  for (const [item, row] of rows) if (!items.includes(item) && rows.delete(item)) row.remove();
  items.forEach((item, index) => {
    if (!rows.has(item)) rows.set(item, $("rows").appendChild(newRow(item)));
    const row = rows.get(item);
    row.classList.toggle("chosen", state.chosen?.item === item);
    row.querySelector("b").textContent = index + 1;
    if (tool === "point") return fillPoint(row, item, shown.points?.[index]);
    row.querySelector("b").style.color = colourOf(item);
    for (const input of row.querySelectorAll("input")) setText(input, item[input.className]);
    row.querySelector("output").value = shown.ofShape?.get(item)?.size ?? "";
  });
  const rectangle = draft.mode === "rectangle";
  $("hint").textContent = HINTS[tool] ?? (rectangle ? HINTS.rectangle : HINTS.points);
  $("how").hidden = tool !== "point";
  $("sides").hidden = tool !== "point" || !rectangle;
  $("mode").value = draft.mode;
  draft.sides.forEach((side, index) => setText($(`side-${index}`), side));
  const names = approaches();
  if ([...$("approaches").options].map((option) => option.value).join("\n") !== names.join("\n"))
    $("approaches").replaceChildren(...names.map((value) => make("option", { value })));
  $("verdict").replaceChildren(...verdicts());
}

export function focusRow(item, key) {
  const input = rows.get(item).querySelector(`.${key}`);
  input.focus();
  input.select();
}
