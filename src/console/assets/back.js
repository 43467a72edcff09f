// For every page. The Back button may bring one back from the browser's cache just as it was left, with a
// form that has been sent, a notice that no longer holds or a key. Such a page is fetched afresh instead.

// After this, a reload fetches the address and sends no form again.
history.replaceState(null, "", document.querySelector("[data-reload]")?.getAttribute("href") ?? location.href);

addEventListener("pagehide", () => {
  for (const secret of document.querySelectorAll("[data-secret]")) secret.remove();
});

addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});
