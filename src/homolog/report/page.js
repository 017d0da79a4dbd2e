// Joins the page's data to its canvases, buttons and tables.

const report = JSON.parse(document.getElementById("data").textContent);
const SHARP = 2, QUICK = 1; // canvas pixels to a CSS pixel: at rest, and while a view moves

// By a view's `script`: (view, values, panels) => {}. It gets the controls' values by name and the
// section's panels, and may change the layers' points, normals, colors and hidden.
const scripts = {};
const plotKinds = {}; // further panels, by their plot's `kind`

function unpack(number, Type) {
  if (number === undefined) return undefined;
  const text = atob(report.arrays[number]), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Type(bytes.buffer);
}

// The view under the pointer follows at once, and those that share its camera when it rests.
function steer(view, panels) {
  const { canvas, camera } = view, figure = canvas.closest("figure");
  let frame, rest;
  const moved = () => {
    cancelAnimationFrame(frame);
    clearTimeout(rest);
    frame = requestAnimationFrame(() => view.draw(QUICK));
    rest = setTimeout(() => panels.filter((p) => p.camera === camera).forEach((p) => p.draw(SHARP)), 200);
  };
  canvas.tabIndex = 0;
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    const value = view.valueAt(event.offsetX, event.offsetY);
    figure.querySelector("output").textContent = Number.isFinite(value) ? brief(value) : "";
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    [event.movementX, -event.movementY].forEach((pixels, axis) => {
      if (event.shiftKey || event.buttons > 1) camera.pan(axis, (2 * pixels) / canvas.clientHeight);
      else camera.turn(axis, pixels / 120);
    });
    moved();
  };
  canvas.onwheel = (event) => {
    if (document.activeElement !== canvas) return; // the wheel scrolls the page until a click
    event.preventDefault();
    camera.zoom = Math.min(30, Math.max(0.3, camera.zoom * Math.exp(-event.deltaY / 500)));
    moved();
  };
  canvas.ondblclick = () => {
    camera.reset();
    moved();
  };
}

function control(view, panels) {
  const inputs = [...view.canvas.closest("figure").querySelectorAll("input, select")];
  const read = (input) =>
    input.type === "checkbox" ? input.checked : input.tagName === "SELECT" ? input.value : input.valueAsNumber;
  const update = () => {
    const values = Object.fromEntries(inputs.map((input) => [input.name, read(input)]));
    for (const layer of view.layers) layer.hidden = Boolean(layer.option) && layer.option !== values.show;
    scripts[view.plot.script]?.(view, values, panels);
  };
  let frame, rest;
  for (const input of inputs) {
    input.oninput = input.onchange = () => {
      cancelAnimationFrame(frame);
      clearTimeout(rest);
      frame = requestAnimationFrame(() => {
        update();
        view.draw(QUICK);
        rest = setTimeout(() => panels.forEach((panel) => panel.draw(SHARP)), 200);
      });
    };
  }
  update();
}

function saveOnClick({ canvas, plot }) {
  canvas.closest("figure").querySelector("button").onclick = () => {
    const download = `${plot.title.split(/[,(]/)[0].trim()}.png`;
    Object.assign(document.createElement("a"), { download, href: canvas.toDataURL() }).click();
  };
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const words = new Intl.Collator(undefined, { numeric: true });
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    const numeric = a.classList.contains("number") && b.classList.contains("number");
    return sign * (numeric ? a.textContent - b.textContent : words.compare(a.textContent, b.textContent));
  });
  for (const row of rows) body.append(row);
}

function start() {
  for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);
  const plots = report.plots.values(), panels = [];
  for (const section of document.querySelectorAll("section")) {
    const shared = new Camera(), first = panels.length;
    for (const canvas of section.querySelectorAll("canvas")) {
      const plot = plots.next().value, camera = plot.linked ? shared : new Camera();
      const panel = plot.layers ? new View(canvas, plot, camera) : new (plotKinds[plot.kind] ?? Histogram)(canvas, plot);
      if (plot.layers) steer(panel, panels);
      saveOnClick(panel);
      panels.push(panel);
    }
    const own = panels.slice(first);
    for (const view of own.filter((panel) => panel.layers)) control(view, own);
  }
  const drawAll = () => panels.forEach((panel) => panel.draw(SHARP));
  let resized;
  addEventListener("resize", () => {
    clearTimeout(resized);
    resized = setTimeout(drawAll, 200);
  });
  drawAll();
}

addEventListener("DOMContentLoaded", start); // by then the views' own scripts have run
