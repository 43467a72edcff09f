// Keeps a dashboard page current: fetches it again, and patches the parts marked [data-live].
// Patching, not replacing, leaves focus, selection and scroll positions alone.

const POLL_MS = 2000;
const TIMEOUT_MS = 8000;
const TICK_MS = 250;

const control = /** @type {HTMLElement} */ (document.getElementById("live"));
const [label, button] = control.children;
let paused = false;
let askedAt = performance.now();

/** @param {Node} node @param {Node} fresh */
function patch(node, fresh) {
  if (!(node instanceof Element && fresh instanceof Element)) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  let next = node.firstChild;
  for (const child of wanted) {
    // Remove a deleted row together with the white space before it, so that later rows keep their nodes.
    const isRow = child instanceof Element && child.hasAttribute("data-key");
    while (next && (!keys.has(keyOf(next)) || (isRow && next instanceof Text))) next = remove(next);
    if (next && keyOf(next) === keyOf(child)) {
      patch(next, child);
      next = next.nextSibling;
    } else {
      node.insertBefore(child, next);
    }
  }
  while (next) next = remove(next);
}

/** @param {Node} node */
function keyOf(node) {
  const key = node instanceof Element ? (node.getAttribute("data-key") ?? node.id) : "";
  return `${node.nodeName} ${key}`;
}

/** @param {ChildNode} node */
function remove(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/** @param {string} state @param {string} text */
function say(state, text) {
  control.dataset.state = state;
  if (label.textContent !== text) label.textContent = text;
}

async function refresh() {
  // Countdowns start from when the request was sent, so that they never show more time than is left.
  const began = performance.now();
  const response = await fetch(control.dataset.source || location.href, {
    headers: { "X-Live-Refresh": "true" },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.redirected) return location.assign(response.url);
  // Access has ended, so the page must not go on showing the project.
  if (response.status === 403 || response.status === 404) return location.replace(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("live")) throw new Error(`status ${response.status}`);
  if (paused) return;
  // A notice describes the state in which the page was opened, so remove it when that state changes.
  if (page.getElementById("live")?.dataset.version !== control.dataset.version) {
    document.getElementById("notice")?.remove();
  }
  for (const part of document.querySelectorAll("[data-live]")) {
    patch(part, page.getElementById(part.id) ?? part);
  }
  askedAt = began;
  say("live", "Live");
  tick();
}

async function poll() {
  if (!paused && !document.hidden) {
    await refresh().catch(() => paused || say("behind", "Out of date. Retrying"));
  }
  setTimeout(poll, POLL_MS);
}

/** The same form as the server's. @param {number} ms */
function format(ms) {
  const seconds = Math.max(Math.floor(ms / 1000), 0);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds} s`;
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

function tick() {
  if (paused) return;
  for (const countdown of document.querySelectorAll("[data-left-ms]")) {
    const leftMs = Number(countdown.getAttribute("data-left-ms")) - (performance.now() - askedAt);
    countdown.childNodes[0].nodeValue = format(leftMs);
  }
}

button.addEventListener("click", () => {
  paused = !paused;
  button.textContent = paused ? "Resume" : "Pause";
  say("paused", paused ? "Paused" : "Resuming");
});
control.hidden = false;
setTimeout(poll, POLL_MS);
setInterval(tick, TICK_MS);
