// The label page. A sheet never changes under the person's hands: a new order starts with the next.
import { $, ask, bindKeys, clock, finish, make, report } from "./page.js";

const CARD = [185, 165]; // px that a card takes at least
const SOON = 400; // ms after a new sheet appears in which a key was meant for the old one
const tabs = [...document.querySelectorAll("[data-showing]")];
const known = new Map(); // one card object for each vehicle, whichever sheets it is on
const [past, future] = [[], []];
let [sheets, sheet, at, showing] = [[], null, 0, ""];
let [queue, waiting, turning, turned] = [Promise.resolve(), 0, false, -SOON];

/** Requests go one at a time, so that labels are saved in the order in which they were made. */
function inTurn(task) {
  document.body.ariaBusy = Boolean(++waiting);
  queue = queue.then(task).catch(report);
  return (queue = queue.then(() => (document.body.ariaBusy = Boolean(--waiting))));
}

const addressOf = (card, crop) => `picture?position=${card.position}&crop=${crop}`;

/** The corners of the vehicle's box, over a picture (if any) of that region of the frame. */
function marked(href, [x, y, right, bottom], [a, b, c, d]) {
  const [width, height, arm] = [right - x, bottom - y, Math.min(c - a, d - b) / 5];
  const path = `M${a} ${b + arm}V${b}h${arm}M${c - arm} ${b}H${c}v${arm}M${c} ${d - arm}V${d}h${-arm}M${a + arm} ${d}H${a}v${-arm}`;
  const image = make("svg:image", { href, x, y, width, height, preserveAspectRatio: "none" });
  return make(
    "svg:svg",
    { viewBox: `${x} ${y} ${width} ${height}` },
    image,
    make("svg:path", { d: path }),
  );
}

function showWhole(crop) {
  const card = sheet.cards[at];
  if (!card) return;
  const href = `${addressOf(card, crop)}&whole=1`;
  $("whole").replaceChildren(marked(href, [0, 0, ...card.image_size], card.crops[crop].box));
  $("whole").showModal();
}

function draw() {
  sheet.cards.forEach((card, index) => {
    const node = $("sheet").children[index];
    node.dataset.label = node.querySelector("b").textContent = card.label;
    node.ariaSelected = index === at;
  });
  $("undo").disabled = !past.length;
  $("redo").disabled = !future.length;
  $("previous").disabled = sheets.indexOf(sheet) < 1;
  $("next").disabled = !sheet.more;
  $("rest").disabled = sheet.cards.every((card) => card.label);
}

function select(index) {
  at = Math.max(Math.min(index, sheet.cards.length - 1), 0);
  const card = sheet.cards[at];
  $("name").textContent = card ? `Vehicle ${card.id} in ${card.recording}` : "";
  const figure = ({ region, box, t }, crop) =>
    make(
      "figure",
      { onclick: () => showWhole(crop) },
      marked(addressOf(card, crop), region, box),
      clock(t),
    );
  $("crops").replaceChildren(...(card?.crops ?? []).map(figure));
  draw();
}

function show(chosen, index = 0) {
  [sheet, sheets, showing] = [chosen, chosen.series, chosen.showing];
  const node = (card, place) =>
    make(
      "div",
      {
        class: "card",
        role: "option",
        onclick: () => select(place),
        ondblclick: () => showWhole(0),
      },
      make(
        "div",
        {},
        make("img", { src: addressOf(card, 0), alt: "No picture", onerror: explain }),
        marked(undefined, card.crops[0].region, card.crops[0].box),
      ),
      make("p", {}, make("span", { class: "dim fill" }, card.recording), card.id),
      make("b"),
    );
  const none = make(
    "p",
    {},
    showing || sheets.length > 1 ? "No vehicles here." : "Every vehicle is labelled.",
  );
  $("sheet").style.setProperty("--columns", sheet.columns);
  $("sheet").style.setProperty("--rows", sheet.rows);
  $("sheet").replaceChildren(...(sheet.cards.length ? sheet.cards.map(node) : [none]));
  const order = sheet.sorted ? "the most like your AVs first" : "in order of time";
  $("order").textContent =
    `${sheet.cards.length} here and ${sheet.more.toLocaleString()} more, ${order}`;
  for (const tab of tabs) tab.ariaPressed = tab.dataset.showing === showing;
  select(index);
}

async function explain({ target }) {
  const reply = await fetch(target.src);
  if (!reply.ok) report(new Error((await reply.json()).error));
}

function showStatus({ path, counts, sorting, aside, unseen }) {
  $("file").textContent = $("file").title = path;
  counts.all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  for (const tab of tabs)
    tab.querySelector("b").textContent = (counts[tab.dataset.showing] ?? 0).toLocaleString();
  $("sorting").textContent = sorting;
  const lines = [
    ...aside.map((a) => `${a.label || "A note"} in ${a.recording}: ${a.reason}.`),
    ...unseen,
  ];
  const parts = [
    aside.length && "labels that are on no vehicle",
    unseen.length && "clips without pictures",
  ];
  $("left-out").hidden = !lines.length;
  $("left-out").querySelector("summary").textContent =
    `Left out: ${parts.filter(Boolean).join(", and ")}`;
  const list = $("left-out").querySelector("ul");
  if (list.textContent !== lines.join(""))
    list.replaceChildren(...lines.map((line) => make("li", {}, line)));
}

/** Fetch the sheet that follows those of `series`. */
function turn(series, wanted) {
  turning = true;
  return inTurn(async () => {
    const [columns, rows] = [$("sheet").clientWidth, $("sheet").clientHeight].map((side, axis) =>
      Math.min(Math.max(Math.floor(side / CARD[axis]), 1), 12),
    );
    const passed = series.flatMap(({ cards }) => cards.map((card) => card.position));
    const found = await ask("vehicles", { showing: wanted, count: columns * rows, passed });
    const cards = found.vehicles.map((card) => {
      known.set(card.position, Object.assign(known.get(card.position) ?? {}, card));
      return known.get(card.position);
    });
    series.push({ ...found, cards, columns, rows, series, showing: wanted });
    show(series.at(-1));
  }).then(() => (turning = false));
}

function next() {
  const later = sheets[sheets.indexOf(sheet) + 1];
  if (later) show(later);
  else if (sheet.more && !turning) return turn(sheets, showing);
}

/** Give cards these labels at once, and take them back if they cannot be saved. */
function save(labels) {
  const before = new Map([...labels.keys()].map((card) => [card, card.label]));
  for (const [card, label] of labels) card.label = label;
  const choices = Object.fromEntries([...labels].map(([card, label]) => [card.position, label]));
  inTurn(async () => {
    let stored = before;
    try {
      const status = await ask("label", { choices });
      stored = new Map([...labels.keys()].map((card) => [card, status.labels[card.position]]));
      showStatus(status);
      report();
    } catch (error) {
      report(new Error(`Not saved. ${error.message}`));
    }
    for (const [card, label] of labels) if (card.label === label) card.label = stored.get(card);
    draw();
  });
  return before;
}

function give(indices, label) {
  // A held key, or one pressed as the sheet turns, would label a vehicle that nobody has seen.
  if (turning || performance.now() < turned + SOON) return;
  const seen = indices.filter(
    (index) => $("sheet").children[index]?.querySelector("img")?.naturalWidth,
  );
  if (!seen.length) return;
  const labels = new Map(seen.map((index) => [sheet.cards[index], label]));
  past.push({ sheet, at, labels: save(labels) });
  future.length = 0;
  const open = sheet.cards.findIndex((card, index) => index > at && !card.label);
  if (!label) draw();
  else if (showing) select(at + 1);
  else if (open >= 0) select(open);
  else if (sheet.cards.some((card) => !card.label))
    select(sheet.cards.findIndex((card) => !card.label));
  else if (sheet.more) Promise.resolve(next()).then(() => (turned = performance.now()));
  else draw();
}

function travel(from, to) {
  if (!from.length || turning) return;
  const step = from.pop();
  to.push({ ...step, labels: save(step.labels) });
  show(step.sheet, step.at);
}

const restAreHuman = () =>
  give(
    [...sheet.cards.keys()].filter((index) => !sheet.cards[index].label),
    "HDV",
  );
const once = (action) => (event) => event.repeat || action();

for (const tab of tabs) tab.onclick = () => turn([], tab.dataset.showing);
for (const button of $("choices").children)
  button.onclick = () => give([at], button.dataset.choice);
$("undo").onclick = () => travel(past, future);
$("redo").onclick = () => travel(future, past);
$("next").onclick = next;
$("previous").onclick = () => show(sheets[sheets.indexOf(sheet) - 1] ?? sheet);
$("rest").onclick = restAreHuman;
$("done").onclick = () => inTurn(() => finish(`The labels are in ${$("file").title}.`));
$("whole").onkeydown = (event) => {
  if (event.key !== " ") return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) $("whole").close();
};
addEventListener("beforeunload", (event) => waiting && event.preventDefault());

showStatus(await ask("status"));
await turn([], "");
bindKeys({
  a: once(() => give([at], "AV")),
  h: once(() => give([at], "HDV")),
  s: once(() => give([at], "unsure")),
  x: once(() => give([at], "")),
  "shift+h": once(restAreHuman),
  arrowleft: () => select(at - 1),
  arrowright: () => select(at + 1),
  arrowup: () => select(at >= sheet.columns ? at - sheet.columns : at),
  arrowdown: () => select(at + sheet.columns),
  " ": once(() => showWhole(0)),
  n: next,
  p: $("previous").onclick,
  r: () => turn([], showing),
  z: $("undo").onclick,
  "ctrl+z": $("undo").onclick,
  "shift+z": $("redo").onclick,
  "ctrl+shift+z": $("redo").onclick,
});
setInterval(() => !$("ended") && !waiting && ask("status").then(showStatus, report), 1000);
