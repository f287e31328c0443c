// Draws each `.chart` from the JSON beside it, in the page's colours and the browser's time zone.
(() => {
  const OPTIONS = { displayModeBar: false, showSendToCloud: false, responsive: true, doubleClick: false, showTips: false };

  function palette() {
    const swatch = document.body.appendChild(document.createElement("i"));
    const known = {};
    const colour = (css) => (known[css] ??= ((swatch.style.color = css), getComputedStyle(swatch).color));
    // The server writes `accent`, or `accent/0.2` for a tint.
    const paint = (name) => {
      const [token, alpha] = name.split("/");
      const solid = colour(`var(--${token})`);
      return alpha ? solid.replace("rgb(", "rgba(").replace(")", `, ${alpha})`) : solid;
    };
    return { paint, done: () => swatch.remove() };
  }

  // Plotly has no time zones: it shows the wall-clock time that it is given.
  const wallClock = (seconds) => {
    const at = new Date(seconds * 1000);
    return new Date(at - at.getTimezoneOffset() * 60_000).toISOString().slice(0, -1);
  };

  function draw(chart, paint) {
    const source = chart.parentElement.querySelector("script").textContent;
    const stamp = paint("text") + source;
    if (chart.stamp === stamp || document.querySelector(".dragcover")) return;
    chart.stamp = stamp;
    const { data, layout } = JSON.parse(source, (key, value) => (key.endsWith("color") ? paint(value) : value));
    if (layout.xaxis.type === "date") {
      for (const trace of data) trace.x = trace.x.map(wallClock);
      layout.xaxis.range = layout.xaxis.range.map(wallClock);
      for (const shape of layout.shapes ?? []) {
        if (shape.xref === "x") shape.x0 = shape.x1 = wallClock(shape.x0);
      }
    }
    if (chart.zoom) layout.xaxis.range = [...chart.zoom];
    layout.font.family = layout.hoverlabel.font.family = getComputedStyle(document.body).fontFamily;
    // On a touch screen, a drag has to scroll the page.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    const first = !chart.data;
    Plotly.react(chart, data, layout, OPTIONS).then(() => {
      if (first) followZoom(chart);
      performance.mark("chart drawn");
    });
  }

  function followZoom(chart) {
    const reset = chart.parentElement.querySelector("[data-reset]");
    chart.on("plotly_relayout", (change) => {
      if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
      chart.zoom = [...chart.layout.xaxis.range];
      reset.hidden = false;
    });
    const undo = () => {
      chart.zoom = chart.stamp = null;
      reset.hidden = true;
      Plotly.purge(chart);
      drawAll();
    };
    reset.onclick = undo;
    chart.on("plotly_doubleclick", () => setTimeout(undo));
  }

  async function drawAll() {
    for (const chart of document.querySelectorAll(".chart")) {
      const { paint, done } = palette();
      draw(chart, paint);
      done();
      await new Promise((resume) => setTimeout(resume)); // Lets each one show before the next.
    }
  }

  document.addEventListener("page:refreshed", drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  drawAll();
})();
