// Saving the draft, and following what is saved elsewhere. svbrd merges; a clash is the person's.
import { $, ask, finish, inTurn, notify, poll, report, showHistory } from "./page.js";
import { adopt, edit, refresh, state } from "./scene-state.js";

export const unsaved = () =>
  state.sketch.length > 0 ||
  (!state.shown.saved && state.version + state.draft.points.length + state.draft.shapes.length > 0);

/** Send the draft, and go on from the version that comes back. */
async function send(action, values = {}) {
  const sent = JSON.stringify(state.draft);
  const answer = await ask(action, { version: state.version, draft: state.draft, ...values });
  // What was edited meanwhile is not in the merged draft, so the next look merges again.
  if (answer.draft && (state.dragging || sent !== JSON.stringify(state.draft))) return {};
  state.version = answer.version;
  if (answer.draft) takeIn(answer);
  await refresh();
  return answer;
}

function takeIn({ draft, mine, clashes, news }) {
  const gone = state.draft.shapes.filter(({ key }) => !draft.shapes.some((s) => s.key === key));
  adopt(draft);
  state.past.length = state.future.length = 0; // undoing those would undo the others' changes too
  if (clashes.length) {
    const shown = structuredClone(draft);
    const useMine = async () => {
      const both = await ask("combine", { base: shown, mine, theirs: state.draft });
      edit(() => adopt(both));
    };
    notify(`Changed both here and elsewhere: ${clashes.join(", ")}. The file's is shown.`, {
      "Use mine": () => inTurn(useMine),
    });
  } else if (news) {
    const back = { "Bring back what is gone": () => edit(() => state.draft.shapes.push(...gone)) };
    notify(`Changed in the file: ${news}.`, gone.length ? back : {});
  }
}

/** Calls `then` once the draft is in the file, which may take the person's answer to a doubt. */
export const save = (then = () => {}, accepted = null) =>
  inTurn(async () => {
    if (state.sketch.length)
      throw new Error("Not saved: a lane or line is unfinished. Finish it, or drop it with Esc.");
    const { saved, doubt } = await send("save", { t: state.t, accepted });
    report(saved || doubt ? undefined : new Error("Not saved yet: the file was changed elsewhere."));
    if (doubt) notify(`Not saved. ${doubt}`, { "Save anyway": () => save(then, doubt) });
    else if ($("notice").textContent.startsWith("Not saved")) notify();
    if (saved) await then();
  });

export async function done() {
  const end = () => finish(state.version ? `The scene is in ${$("file").title}.` : "Nothing was drawn.");
  async function unlessOthers() {
    const others = (await ask("unsaved")).filter((tab) => tab !== state.tab);
    if (!others.length) return end();
    notify("Another tab has changes that are not saved.", { "Finish without them": end });
  }
  await inTurn(refresh);
  unsaved() ? save(unlessOthers) : inTurn(unlessOthers);
}

const restore = ({ version }) =>
  inTurn(() => ask("restore", { version }).then(() => send("merge")));

$("show-history").onclick = () =>
  inTurn(async () => showHistory(await ask("history"), "Go back to before", restore));
addEventListener("beforeunload", (event) => !$("ended") && unsaved() && event.preventDefault());
poll(async () => {
  if ((await ask("version")) !== state.version) await inTurn(() => send("merge"));
});
