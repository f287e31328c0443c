// Local times, and the small controls that pages ask for with `data-` attributes.
(() => {
  const clock = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  const short = new Intl.DateTimeFormat(undefined, clock);
  const full = new Intl.DateTimeFormat(undefined, { ...clock, year: "numeric", timeZoneName: "short" });

  function localise(root) {
    for (const time of root.querySelectorAll("time")) {
      const at = new Date(time.dateTime);
      time.title = full.format(at);
      if ("local" in time.dataset) time.textContent = short.format(at);
    }
  }
  localise(document);
  document.addEventListener("page:arriving", (event) => localise(event.detail));

  document.addEventListener("click", async ({ target }) => {
    if (target.matches("[data-menu]")) {
      target.ariaExpanded = String(target.ariaExpanded !== "true");
    } else if (target.matches("[data-theme-switch]")) {
      const style = document.documentElement.style;
      const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      const next = (style.colorScheme || system) === "dark" ? "light" : "dark";
      style.colorScheme = next === system ? "" : next;
      localStorage.setItem("theme", style.colorScheme);
      document.dispatchEvent(new Event("page:refreshed"));
    } else if (target.matches("[data-copy]")) {
      const text = target.parentElement.querySelector("pre");
      getSelection().selectAllChildren(text);
      // Over plain HTTP there is no clipboard, and the text is left selected.
      const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
      target.textContent = copied ? "Copied" : "Selected";
      setTimeout(() => (target.textContent = "Copy"), 1500);
    }
  });

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-fill]")) {
      for (const [name, value] of Object.entries(target.selectedOptions[0].dataset)) {
        target.form.elements[name].value = value;
      }
    }
    const implied = target.closest("[data-implies]");
    if (implied) document.getElementById(implied.dataset.implies).checked = true;
  });

  document.addEventListener("input", ({ target }) => {
    if (!target.matches("[data-narrows]")) return;
    for (const label of document.getElementById(target.dataset.narrows).children) {
      label.hidden = !label.textContent.toLowerCase().includes(target.value.trim().toLowerCase());
    }
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("[data-narrows]")) event.preventDefault();
    const search = document.querySelector("input[type=search]");
    if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
      event.preventDefault();
      search.focus();
    }
  });

  // A double click must not block twice, or pay for two tests.
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.method !== "post" || form.hasAttribute("hx-post")) return;
    if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
    form.ariaBusy = "true";
    setTimeout(() => (form.ariaBusy = null), 3000);
  });

  // An alert links to `#block-ID`, which may be past the first page. The server never sees a `#`.
  const linked = location.hash.match(/^#block-(\d+)$/);
  if (linked && !location.search && !document.getElementById(linked[0].slice(1))) {
    location.replace(`?block=${linked[1]}${linked[0]}`);
  }

  document.querySelector("[aria-invalid]")?.focus();
})();
