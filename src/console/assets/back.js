// Runs on every page. The Back button may restore a page from the browser's cache exactly as it was
// left, with a submitted form, an outdated notice or a key. This script reloads such a page
// instead.

// Replace the history entry, so that a reload fetches the address and does not submit the form again.
history.replaceState(null, "", document.querySelector("[data-reload]")?.getAttribute("href") ?? location.href);

addEventListener("pagehide", () => {
  for (const secret of document.querySelectorAll("[data-secret]")) secret.remove();
});

addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});
