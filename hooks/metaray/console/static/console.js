// Keeps the page current, and says so as soon as it cannot.

import { morph, outputsBeingRead, release } from "./morphing.js";

const PAUSE_MILLISECONDS = 2000;
const LATE_MILLISECONDS = 6000;
const GIVE_UP_MILLISECONDS = 30000;
const LOGIN_TRIES = 5; // each could start another login, so they slow down and then stop
const OUT_OF_DATE = "What you see may be out of date.";

const [content, outage, live] = ["content", "outage", "live"].map((id) => document.getElementById(id));
let refusedLogins = content.dataset.status === "401" ? 1 : 0;
let endThePause = () => {};

function contextOf(page) {
  return page.getElementById("context")?.dataset.name;
}

function report(state, label, problem = "") {
  live.className = state;
  if (live.textContent !== label) live.textContent = label;
  if (outage.firstChild.textContent !== problem) outage.firstChild.textContent = problem;
  outage.hidden = !problem;
}

function reportWhatIsShown(isHolding) {
  if (["401", "502"].includes(content.dataset.status)) report("paused", "Paused");
  else if (content.querySelector("[data-fault]")) report("partly", "Partly out of date");
  else if (isHolding) report("partly", "Held while you read");
  else report("live", "Live");
}

// A page outlasts an error. It gives way to the news of a deletion, unless someone reads its log.
function isWorthKeeping(status) {
  if (content.dataset.status !== "200" || status === 200) return false;
  return status !== 404 || outputsBeingRead(content).length > 0;
}

function show(page, status) {
  if (!page.getElementById("content")) {
    report("paused", "Paused", `The console has failed. ${OUT_OF_DATE}`);
    return;
  }
  if (isWorthKeeping(status)) {
    const [problem, remedy] = ["problem", "remedy"].map((id) => page.getElementById(id)?.textContent ?? "");
    report("paused", "Paused", `${problem}. ${OUT_OF_DATE} ${remedy}`);
    return;
  }
  if (contextOf(page) !== contextOf(document)) {
    location.reload(); // such as after the token has come
    return;
  }
  document.title = page.title;
  reportWhatIsShown(morph(content, page.getElementById("content")));
}

async function refresh() {
  const late = setTimeout(report, LATE_MILLISECONDS, "paused", "Paused", `The console does not answer. ${OUT_OF_DATE}`);
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(GIVE_UP_MILLISECONDS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    refusedLogins = response.status === 401 ? refusedLogins + 1 : 0;
    show(page, response.status);
  } catch {
    report("paused", "Paused", `The console is unreachable. ${OUT_OF_DATE} If it has ended, start it again.`);
  } finally {
    clearTimeout(late);
  }
}

function pause() {
  return new Promise((resolve) => {
    endThePause = resolve;
    if (refusedLogins < LOGIN_TRIES) setTimeout(resolve, PAUSE_MILLISECONDS * 2 ** Math.max(refusedLogins - 1, 0));
  });
}

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-release]")) release(target.closest(".output"));
  if (target.matches("[data-release], #again")) endThePause();
  if (target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input")) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("visibilitychange", () => {
  if (document.hidden) report("paused", "Paused", outage.firstChild.textContent);
  else endThePause();
});

// From now on the address says which cluster it is about, whoever copies it and whichever console answers.
const address = new URL(location.href);
if (contextOf(document) && !address.searchParams.has("context")) {
  address.searchParams.set("context", contextOf(document));
  history.replaceState(null, "", address);
}

reportWhatIsShown(false);
while (true) {
  await pause();
  if (!document.hidden) await refresh();
}
