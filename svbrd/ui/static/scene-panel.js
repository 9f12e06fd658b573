// The side panel: a row for each point, lane or stop line, and what svbrd makes of them.
import { $, button, make } from "./page.js";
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
    "such as EB. Leave it empty for a lane that leads away. Shift-click starts at a corner.",
  stop: "Click the two ends of a stop line, across all the lanes of its approach.",
};
const rows = new Map(); // by point or shape. A row is kept so that typing in it is not interrupted.
export const untouched = new Set(); // the field that the page, and not the person, has gone to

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
    oninput: ({ target }) => {
      untouched.delete(target);
      edit(() => (item[key === "place" ? state.draft.mode : key] = target.value), visit);
    },
    onpointerdown: ({ target }) => untouched.delete(target),
    onblur: ({ target }) => untouched.delete(target),
  });
}

function newRow(item) {
  const fields = item.corners
    ? [field(item, "approach", "approach")]
    : [field(item, "place", "place")];
  if (item.kind === "lane") fields.unshift(field(item, "name", "name"));
  const cross = make("button", { "aria-label": "Delete", onclick: () => remove({ item }) }, "×");
  const middle = make("div", {}, ...fields, make("output"));
  return make("div", { class: "row" }, make("b"), middle, cross);
}

function setText(input, text) {
  if (input.value !== text) input.value = text;
  input.style.setProperty("--letters", text.length);
}

function fillPoint(row, point, found = {}) {
  const [input, { mode }] = [row.querySelector("input"), state.draft];
  input.readOnly = mode === "rectangle";
  const forms = { metres: "x, y", degrees: "latitude, longitude" };
  input.placeholder = forms[mode] ?? (point.missing ? "click it again" : "");
  setText(input, point[mode] ?? (found.world?.[0] == null ? "" : found.world.join(", ")));
  input.ariaInvalid = Boolean(found.error && point[mode]);
  row.classList.toggle("suspect", Boolean(found.suspect));
  row.querySelector("output").value =
    found.pixels == null
      ? ""
      : `${found.pixels.toFixed(1)} px, ${found.metres?.toFixed(2) ?? "?"} m`;
}

function verdicts() {
  const { draft, shown } = state;
  const note = (words, kind = "", ...more) => make("p", { class: `note ${kind}` }, words, ...more);
  if (!shown.points) return [];
  const wrong = (found, index) => found.lands || (found.error && draft.points[index]?.[draft.mode]);
  if (shown.problem) return [note(shown.problem, shown.points.some(wrong) ? "bad" : "")];
  const exchange = button("Exchange the sides", () => edit(() => state.draft.sides.reverse()));
  const lens = make("p", { class: "dim" }, shown.lens ?? "");
  if (shown.doubt) return [note(shown.doubt, "bad", shown.exchanged ? exchange : ""), lens];
  const worst = (unit) => Math.max(...shown.points.map((point) => point[unit]));
  const agreement =
    shown.points.length > 4
      ? `The points agree within ${worst("pixels").toFixed(1)} px and ${worst("metres").toFixed(2)} m.`
      : "Four points always fit, so check that the grid follows the road.";
  const height = shown.camera_height
    ? ` The camera is ${shown.camera_height.toFixed(1)} m high.`
    : "";
  return [note(agreement + height, "good"), ...shown.notes.map((words) => note(words)), lens];
}

export function drawPanel() {
  const { draft, shown, tool } = state;
  const items = tool === "point" ? draft.points : draft.shapes.filter((shape) => shape.kind === tool);
  for (const [item, row] of rows) if (!items.includes(item) && rows.delete(item)) row.remove();
  items.forEach((item, index) => {
    if (!rows.has(item)) rows.set(item, newRow(item));
    const [row, there] = [rows.get(item), $("rows").children[index] ?? null];
    if (row !== there) $("rows").insertBefore(row, there);
    row.classList.toggle("chosen", state.chosen?.item === item);
    row.querySelector("b").textContent = index + 1;
    if (tool === "point") return fillPoint(row, item, shown.points?.[index]);
    row.querySelector("b").style.color = colourOf(item);
    for (const input of row.querySelectorAll("input")) setText(input, item[input.className]);
    const typed = item.corners.some((corner) => corner.on_ground) && "typed";
    const about = [shown.ofShape?.get(item)?.size, typed];
    row.querySelector("output").value = about.filter(Boolean).join(", ");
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
  // Rebuilt only if it differs, or a button in it would vanish under a click.
  const verdict = make("div", {}, ...verdicts());
  if (verdict.innerHTML !== $("verdict").innerHTML) $("verdict").replaceChildren(...verdict.children);
}

export function focusRow(item, key) {
  const input = rows.get(item).querySelector(`.${key}`);
  input.focus();
  input.select();
  if (key === "approach") untouched.add(input);
}
