// What both pages share. Text reaches the document only as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, attributes = {}, ...children) {
  const node = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

/** What svbrd would not or could not do, as against a fault in the page. */
class Refusal extends Error {}

export async function ask(action, values = {}) {
  const reply = await fetch(action, { method: "POST", body: JSON.stringify(values) }).catch(() => {
    throw new Refusal("svbrd does not answer. Is its command still running?");
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Refusal(answer.error);
  return answer;
}

let underWay = 0;
/** Count requests as they start (1) and end (-1), and return how many are under way. */
export function busy(step = 0) {
  document.body.ariaBusy = Boolean((underWay += step));
  return underWay;
}

let queue = Promise.resolve();
/** Run `task` after all the earlier ones, so that each request starts from what the last one did. */
export function queued(task) {
  const result = queue.then(task);
  queue = result.catch(() => {});
  return result;
}

/** The same for what a person asked for: the page is busy meanwhile, and shows a failure. */
export function inTurn(task) {
  busy(1);
  return queued(task).catch(report).finally(() => busy(-1));
}

/** Show what went wrong, until `report()` takes it away. */
export function report(error) {
  $("failure").hidden = !error;
  $("failure").textContent = error ? error.message : "";
}

export const button = (words, action) => make("button", { onclick: action }, words);

/** Show news or a question, with a button for each of `answers`. `notify()` takes it away. */
export function notify(words, answers = {}) {
  const buttons = Object.entries({ ...answers, Close: () => {} }).map(([name, answer]) =>
    button(name, () => {
      notify();
      answer();
    }),
  );
  $("notice").hidden = !words;
  $("notice").replaceChildren(make("p", {}, words ?? ""), ...buttons);
  $("notice").scrollIntoView({ block: "nearest" });
}

const AUTHORS = {
  page: "On the page",
  elsewhere: "In the file",
  deletion: "In the file",
  extraction: "By extraction",
};

/** List the file's saves, the newest first, each with a button that calls `undo` with it. */
export function showHistory(saves, words, undo) {
  const row = (save) =>
    make(
      "tr",
      {},
      make("td", { class: "dim" }, new Date(save.time).toLocaleString()),
      make("td", { class: "dim" }, AUTHORS[save.by]),
      make("td", {}, save.summary),
      make("td", {}, save.by === "extraction" ? "" : button(words, () => undo(save))),
    );
  const listing = saves.length
    ? make("table", {}, ...saves.map(row))
    : make("p", {}, "Nothing has been saved yet.");
  $("history").replaceChildren(make("h2", {}, "History"), listing);
  $("history").showModal();
}

/** Call `look` every second. What it throws is shown for as long as it does. */
export function poll(look) {
  let failed = false;
  async function again() {
    if ($("ended")) return;
    try {
      await look();
      if (failed) report();
      failed = false;
    } catch (error) {
      if (!$("failure").textContent.endsWith(error.message)) report(error);
      failed = true;
    }
    setTimeout(again, 1000);
  }
  setTimeout(again, 1000);
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** Keys are named as "a", "shift+h", "ctrl+z", "arrowleft". While typing, only `anywhere` work. */
export function bindKeys(keys, anywhere = []) {
  keys["shift+?"] = keys["?"] = () => $("help").showModal();
  addEventListener("keydown", (event) => {
    // Choosing from a field's suggestions sends an event without a key.
    if (!event.key || event.altKey || document.querySelector("dialog[open], #ended")) return;
    // On some keyboards a digit needs Shift.
    const shift = event.shiftKey && !/^\d$/.test(event.key);
    const control = event.ctrlKey || event.metaKey;
    const name = `${control ? "ctrl+" : ""}${shift ? "shift+" : ""}${event.key.toLowerCase()}`;
    // The slider and the menu need only the keys that move them.
    const moving = event.target.matches("input, select") && /arrow|home|end|page|^ $/.test(name);
    const typing = moving || event.target.matches("input[type=text]");
    const pressing = event.target.matches("button, summary") && ["enter", " "].includes(name);
    if (!keys[name] || pressing || (typing && !anywhere.includes(name))) return;
    event.preventDefault();
    keys[name](event);
  });
}

export async function finish(message) {
  await ask("done");
  document.body.className = "ended";
  document.body.append(make("p", { id: "ended" }, `${message} You can close this tab.`));
}

$("show-help").onclick = () => $("help").showModal();
$("failure").onclick = () => report();
addEventListener("click", (event) => {
  // A button that kept the focus after a click would take the next Enter or Space.
  if (event.detail) event.target.closest("button")?.blur();
  event.target.closest("dialog")?.close();
});
addEventListener("unhandledrejection", (event) => {
  report(event.reason);
  if (event.reason instanceof Refusal) event.preventDefault();
});
