// The label page. A sheet never changes under the person's hands: a new order starts with the next.
import {
  $, ask, bindKeys, busy, clock, finish, inTurn, make, notify, poll, queued, report, showHistory,
} from "./page.js";

const CARD = [185, 165]; // px that a card takes at least
const SOON = 400; // ms after a new sheet appears in which a key was meant for the old one
const tabs = [...document.querySelectorAll("[data-showing]")];
const [past, future] = [[], []];
const seenSaves = new Set();
const newList = (showing) => ({ showing, cards: [], more: 1, sorted: false });
let list = newList(""); // the vehicles fetched so far, in order
let [first, at] = [0, 0]; // places in the list: the sheet's first card, and the selected one
let [columns, rows] = [1, 1];
let status = null; // svbrd's latest answer; null until the labels have been read
let [turning, turned] = [false, -SOON];

const sheet = () => list.cards.slice(first, first + columns * rows);
const following = () => list.cards.length + list.more - first - sheet().length;
const addressOf = (card, crop) => `picture?key=${card.key}&crop=${crop}`;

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
  const card = list.cards[at];
  if (!card) return;
  const href = `${addressOf(card, crop)}&whole=1`;
  $("whole").replaceChildren(marked(href, [0, 0, ...card.image_size], card.crops[crop].box));
  $("whole").showModal();
}

function draw() {
  sheet().forEach((card, index) => {
    const node = $("sheet").children[index];
    node.dataset.label = node.querySelector("b").textContent = card.label;
    node.ariaSelected = first + index === at;
  });
  $("undo").disabled = !past.length;
  $("redo").disabled = !future.length;
  $("previous").disabled = !first;
  $("next").disabled = !following();
  $("rest").disabled = sheet().every((card) => card.label);
}

function select(place) {
  at = Math.max(Math.min(place, first + sheet().length - 1), first);
  const card = list.cards[at];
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

function cardNode(card, index) {
  return make(
    "div",
    {
      class: "card",
      role: "option",
      onclick: () => select(first + index),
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
}

async function explain({ target }) {
  const reply = await fetch(target.src);
  if (!reply.ok) report(new Error((await reply.json()).error));
}

function showSheet(place) {
  const cards = sheet();
  const none = list.showing || first ? "No vehicles here." : "Every vehicle is labelled.";
  $("sheet").style.setProperty("--columns", columns);
  $("sheet").style.setProperty("--rows", rows);
  $("sheet").replaceChildren(...(cards.length ? cards.map(cardNode) : [make("p", {}, none)]));
  const order = list.sorted ? "the most like your AVs first" : "in order of time";
  $("order").textContent = `${cards.length} here and ${following().toLocaleString()} more, ${order}`;
  for (const tab of tabs) tab.ariaPressed = tab.dataset.showing === list.showing;
  select(place);
}

function showLines(id, summary, lines) {
  $(id).hidden = !lines.length;
  $(id).querySelector("summary").textContent = summary;
  const items = $(id).querySelector("ul");
  if (items.textContent !== lines.join(""))
    items.replaceChildren(...lines.map((line) => make("li", {}, line)));
}

function showStatus() {
  const { path, counts, sorting, errors, aside, unseen } = status;
  $("file").textContent = $("file").title = path;
  counts.all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  for (const tab of tabs)
    tab.querySelector("b").textContent = (counts[tab.dataset.showing] ?? 0).toLocaleString();
  $("sorting").textContent = sorting;
  showLines("errors", "Mend these, or discover will refuse the file", errors);
  const parts = [
    aside.length && "labels that are on no vehicle",
    unseen.length && "clips without pictures",
  ];
  showLines("left-out", `Left out: ${parts.filter(Boolean).join(", and ")}`, [
    ...aside.map((a) => `${a.label || "A note"} in ${a.recording || "any clip"}: ${a.reason}.`),
    ...unseen,
  ]);
}

/** Show the labels as they are saved now, and say what was changed elsewhere. */
async function catchUp() {
  const [cards, earlier] = [sheet(), status];
  status = await ask("status", { keys: cards.map((card) => card.key) });
  // A label that is still on its way must not flicker back.
  for (const card of cards) if (!card.pending) card.label = status.labels[card.key] ?? "";
  const news = status.saves.find((s) => !seenSaves.has(s.version) && s.by !== "extraction");
  for (const save of status.saves) seenSaves.add(save.version);
  showStatus();
  draw();
  if (earlier && earlier.extraction !== status.extraction) {
    notify("A clip was extracted again. These are its new tracks.");
    past.length = future.length = 0; // their cards are gone; the history still undoes them
    turn(newList(list.showing), 0).then(() => (turned = performance.now()));
  } else if (earlier && news) {
    notify(`Changed elsewhere: ${news.summary}.`, { "Undo that": () => undoSave(news) });
  }
}

const gridSize = () =>
  [$("sheet").clientWidth, $("sheet").clientHeight].map((side, axis) =>
    Math.min(Math.max(Math.floor(side / CARD[axis]), 1), 12),
  );

/** Show the sheet that starts at `start` in that list, or else the one that holds `place`. */
function turn(chosen, start, place = start) {
  const size = gridSize();
  const count = size[0] * size[1];
  start += Math.floor((place - start) / count) * count;
  const missing = chosen.more ? start + count - chosen.cards.length : 0;
  const show = () => {
    [list, first, [columns, rows]] = [chosen, start, size];
    showSheet(place);
  };
  if (missing <= 0) {
    show();
    return inTurn(catchUp);
  }
  turning = true;
  return inTurn(async () => {
    const passed = chosen.cards.map((card) => card.key);
    const asked = { showing: chosen.showing, count: missing, passed };
    const found = await ask("vehicles", asked).finally(() => (turning = false));
    chosen.cards.push(...found.vehicles);
    [chosen.more, chosen.sorted] = [found.more, found.sorted];
    show();
    await catchUp();
  });
}

const next = () => following() > 0 && !turning && turn(list, first + sheet().length);
const previous = () => first > 0 && !turning && turn(list, Math.max(first - columns * rows, 0));

/** Ask for a change to the labels, and return the version that it made, if it made one. */
async function change(action, values) {
  try {
    const [version, left] = await ask(action, values);
    seenSaves.add(version);
    report();
    if (left.length) notify(`Left alone, because it was changed elsewhere: ${left.join("; ")}.`);
    return version;
  } catch (error) {
    report(new Error(`Not saved. ${error.message}`));
  }
}

/** Show a step's labels at once, and send `request`. The step then holds what would undo it. */
function take(step, request) {
  const before = new Map([...step.labels.keys()].map((card) => [card, card.label]));
  for (const [card, label] of step.labels)
    [card.label, card.pending] = [label, (card.pending ?? 0) + 1];
  step.labels = before;
  inTurn(async () => {
    const version = await request();
    for (const [card, label] of before) if (!--card.pending && !version) card.label = label;
    if (version) step.version = version;
    else for (const steps of [past, future]) if (steps.includes(step)) steps.splice(steps.indexOf(step), 1);
    draw();
    await catchUp().catch(() => {}); // the failure to save is the one to show
  });
}

/** svbrd gives the label only to vehicles that still have the one seen here. */
function save(cards, label) {
  const choices = Object.fromEntries(cards.map((card) => [card.key, [card.label, label]]));
  past.push({ list, first, at, labels: new Map(cards.map((card) => [card, label])) });
  future.length = 0;
  take(past.at(-1), () => change("label", { choices }));
}

function give(cards, label) {
  // A held key, or one pressed as the sheet turns, would label a vehicle that nobody has seen.
  if (turning || performance.now() < turned + SOON) return;
  const pictureOf = (card) => $("sheet").children[sheet().indexOf(card)]?.querySelector("img");
  const seen = cards.filter((card) => pictureOf(card)?.naturalWidth);
  if (!seen.length) return;
  save(seen, label);
  const open = sheet().flatMap((card, index) => (card.label ? [] : [first + index]));
  if (!label) draw();
  else if (list.showing) select(at + 1);
  else if (open.length) select(open.find((place) => place > at) ?? open[0]);
  else if (following()) next().then(() => (turned = performance.now()));
  else draw();
}

/** Undo a step. Undoing that in turn is what redoes it. */
function travel(from, to) {
  if (!from.length || turning) return;
  const step = from.pop();
  to.push(step);
  take(step, () => step.version && change("undo", { version: step.version }));
  if (step.list === list && step.first === first) select(step.at);
  else turn(step.list, step.first, step.at);
}

const undoSave = ({ version }) => inTurn(() => change("undo", { version }).then(catchUp));
const giveSelected = (label) => give([list.cards[at]], label);
const restAreHuman = () =>
  give(
    sheet().filter((card) => !card.label),
    "HDV",
  );
/** Neither a key that is held nor the second click of a double click acts again. */
const once = (action) => (event) => event.repeat || event.detail > 1 || action();

for (const tab of tabs) tab.onclick = () => turn(newList(tab.dataset.showing), 0);
for (const button of $("choices").children)
  button.onclick = once(() => giveSelected(button.dataset.choice));
$("undo").onclick = () => travel(past, future);
$("redo").onclick = () => travel(future, past);
$("next").onclick = once(next);
$("previous").onclick = once(previous);
$("rest").onclick = once(restAreHuman);
$("show-history").onclick = () =>
  inTurn(async () => showHistory(await ask("history"), "Undo", undoSave));
$("done").onclick = () => inTurn(() => finish("Every label is saved."));
$("whole").onkeydown = (event) => {
  if (event.key !== " ") return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) $("whole").close();
};
addEventListener("beforeunload", (event) => busy() && event.preventDefault());
bindKeys({
  a: once(() => giveSelected("AV")),
  h: once(() => giveSelected("HDV")),
  s: once(() => giveSelected("unsure")),
  x: once(() => giveSelected("")),
  "shift+h": once(restAreHuman),
  arrowleft: () => select(at - 1),
  arrowright: () => select(at + 1),
  arrowup: () => select(at - first >= columns ? at - columns : at),
  arrowdown: () => select(at + columns),
  " ": once(() => showWhole(0)),
  n: next,
  p: previous,
  r: () => turn(newList(list.showing), 0),
  z: $("undo").onclick,
  "ctrl+z": $("undo").onclick,
  "shift+z": $("redo").onclick,
  "ctrl+shift+z": $("redo").onclick,
});

await turn(list, 0);
if (!status)
  $("sheet").replaceChildren(make("p", {}, "The vehicles appear once the labels can be read."));
new ResizeObserver(() => {
  if (status && !$("ended") && String(gridSize()) !== String([columns, rows])) turn(list, first, at);
}).observe($("sheet"));
poll(async () => {
  if (busy()) return;
  await queued(status ? catchUp : () => ask("status", { keys: [] }));
  if (!status) await turn(list, 0).then(() => status && report());
});
