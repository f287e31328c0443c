// Refreshes a page that has `data-live`, by changing only what differs. Nodes stay where they
// are, so scroll, focus, selections, open folds and typed text stay too.
(() => {
  const content = document.getElementById("content");
  const warning = document.getElementById("stale");
  const IDLE_AFTER_MS = 300_000;
  let activeAt = Date.now(), freshAt = new Date(), timer;

  function morph(node, wanted) {
    if (node.nodeType !== Node.ELEMENT_NODE) {
      if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
      return;
    }
    if (node.hasAttribute("data-keep")) return; // A script or a person owns what is inside.
    for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
      const value = wanted.getAttribute(name);
      if (name === "open" || value === node.getAttribute(name)) continue;
      if (value === null) node.removeAttribute(name);
      else node.setAttribute(name, value);
    }
    const keyOf = (child) => `${child.nodeName} ${child.getAttribute?.("id") ?? ""}`;
    const unused = Map.groupBy(node.childNodes, keyOf);
    const pairs = [...wanted.childNodes].map((child) => [unused.get(keyOf(child))?.shift(), child]);
    for (const gone of [...unused.values()].flat()) gone.remove();
    let place = node.firstChild;
    for (const [old, child] of pairs) {
      if (old && old === place) place = place.nextSibling;
      else node.insertBefore(old ?? child, place);
      if (old) morph(old, child);
    }
  }

  htmx.defineExtension("morph", {
    isInlineSwap: (style) => style === "morph",
    handleSwap(style, target, fragment) {
      if (style !== "morph") return false;
      const focused = document.activeElement, wanted = fragment.firstElementChild;
      target.dispatchEvent(new CustomEvent("page:arriving", { bubbles: true, detail: wanted }));
      morph(target, wanted);
      if (focused !== document.activeElement) focused.focus({ preventScroll: true });
      target.dispatchEvent(new Event("page:refreshed", { bubbles: true }));
      return [];
    },
  });

  function schedule() {
    clearTimeout(timer);
    if (!content.hasAttribute("data-live")) return;
    const idle = document.hidden || Date.now() - activeAt > IDLE_AFTER_MS;
    timer = setTimeout(refresh, 1000 * (idle ? 30 : Number(content.dataset.live) || 5));
  }

  function refresh() {
    const how = { source: content, target: content, select: "#content", swap: "morph" };
    htmx.ajax("GET", location.pathname + location.search, how).catch(() => {}).finally(schedule);
  }

  // Old figures must never pass for current ones.
  const CAUSES = {
    0: "Routeproof is not answering.",
    401: "You are signed out. Reload the page to sign in.",
    403: "Your role has changed, or the page has expired. Reload it.",
    404: "This no longer exists.",
    503: "The database is not answering.",
  };
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    warning.hidden = Boolean(detail.successful);
    if (detail.successful) return void (freshAt = new Date());
    const cause = CAUSES[detail.xhr.status] ?? `Routeproof answered ${detail.xhr.status}.`;
    warning.textContent = `${cause} This page is as of ${freshAt.toLocaleTimeString()}.`;
  });

  function wake() {
    const slept = Date.now() - activeAt > IDLE_AFTER_MS;
    activeAt = Date.now();
    if (slept && content.hasAttribute("data-live")) refresh();
  }
  for (const name of ["pointermove", "keydown", "scroll"]) addEventListener(name, wake, { passive: true });
  document.addEventListener("visibilitychange", () => {
    activeAt = 0;
    if (!document.hidden) wake();
  });
  schedule();
})();
