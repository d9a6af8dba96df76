// Keeps the page current. It changes only the nodes that differ, so scrolling, focus and open details stay.

const PAUSE_MILLISECONDS = 2000;
const [content, outage, live] = ["content", "outage", "live"].map((id) => document.getElementById(id));

function isBeingRead(node) {
  const selection = getSelection();
  const isScrolledBack = node.matches?.(".log") && node.scrollTop < -1; // a log rests at its end, which is 0
  const isSelected = node.nodeType === Node.TEXT_NODE && !selection.isCollapsed && selection.containsNode(node, true);
  return isScrolledBack || isSelected;
}

function update(node, fresh) {
  if (isBeingRead(node) || node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...node.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  updateChildren(node, fresh);
}

// Children are paired by their id, and those without one by their order among their like.
function updateChildren(node, fresh) {
  const unpaired = Map.groupBy(node.childNodes, (child) => child.id || child.nodeName);
  const pairs = [...fresh.childNodes].map((child) => [unpaired.get(child.id || child.nodeName)?.shift(), child]);
  for (const child of [...unpaired.values()].flat()) child.remove();
  let next = node.firstChild;
  for (const [old, child] of pairs) {
    if (old) update(old, child);
    if (old && old === next) next = next.nextSibling;
    else node.insertBefore(old ?? child, next);
  }
}

function show(page) {
  const focused = document.activeElement;
  const place = content.contains(focused) && focused.closest("[id]").id;
  document.title = page.title;
  updateChildren(content, page.getElementById("content"));
  if (place && document.activeElement !== focused) {
    const successor = focused.isConnected ? focused : document.getElementById(place)?.querySelector(focused.localName);
    successor?.focus({ preventScroll: true });
  }
}

// Says whether to go on. Each try with credentials that are refused could start another login.
async function refresh() {
  let problem = "";
  let isLoggedIn = true;
  try {
    const response = await fetch(location.href);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    isLoggedIn = response.status !== 401;
    if (response.status < 500) show(page);
    else problem = "Kubernetes is unreachable.";
  } catch {
    problem = "The console is unreachable. Start it again with: metaray console.";
  }
  const text = problem && `${problem} This page may be out of date, and will go on by itself.`;
  if (outage.textContent !== text) outage.textContent = text;
  outage.hidden = !problem;
  live.textContent = live.className = problem || !isLoggedIn ? "paused" : "live";
  return isLoggedIn;
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input")) {
    event.preventDefault();
    search.focus();
  }
});

let goesOn = performance.getEntriesByType("navigation")[0]?.responseStatus !== 401;
live.textContent = live.className = goesOn ? "live" : "paused";
while (goesOn) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  if (!document.hidden) goesOn = await refresh();
}
