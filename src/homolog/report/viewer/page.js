// Joins the page's data to its figures, legends and tables.
//
// Whatever has a name also has a key, a number that its layers, marks, legend entries and rows share.
// A section has one chosen key, and all its state is read from its controls, so that they cannot differ.

const REST_MILLISECONDS = 200;
const NOTHING = 0; // keys count from 1

function valueOf(input) {
  if (input.type === "checkbox") return input.checked;
  return input.tagName === "SELECT" ? input.value : input.valueAsNumber;
}

class Section {
  constructor(element, plots) {
    Object.assign(this, { element, camera: new Camera(), chosen: NOTHING, pins: {} });
    this.panels = this.all("figure").map((figure) => {
      const plot = plots.next().value;
      return new panelKinds[plot.kind](figure, plot, this);
    });
    for (const name of ["input", "change"]) element.addEventListener(name, ({ target }) => this.changed(target));
    element.addEventListener("reset", ({ target }) => setTimeout(() => this.changed(target)));
    element.addEventListener("submit", (event) => event.preventDefault());
    for (const entry of this.all("[data-key]")) {
      entry.onclick = ({ target }) => target.closest("a") || this.choose(entry);
      if (entry.tagName === "TR") entry.onkeydown = ({ key, target }) => key === "Enter" && target === entry && this.choose(entry);
    }
    element.addEventListener("keydown", ({ key }) => key === "Escape" && this.pick(undefined));
  }

  all(query) {
    return [...this.element.querySelectorAll(query)];
  }

  update() {
    this.values = Object.fromEntries(this.all("[name]").map((input) => [input.name, valueOf(input)]));
    this.hidden = new Set(this.all("[data-layer]:not(:checked)").map(({ dataset }) => Number(dataset.layer)));
    for (const slider of this.all("[type=range]")) slider.nextElementSibling.textContent = slider.valueAsNumber.toFixed(1);
    for (const entry of this.all("[data-key]")) {
      const { key, option } = entry.dataset;
      entry.setAttribute("aria-current", option ? option === this.values.show : Number(key) === this.chosen);
    }
    for (const panel of this.panels) {
      panel.say("");
      panel.update();
    }
  }

  changed(control) {
    const { name, dataset } = control;
    // A layer may stand in several legends.
    for (const twin of dataset.layer ? this.all(`[data-layer="${dataset.layer}"]`) : []) twin.checked = control.checked;
    if (name === "alone") for (const twin of this.all("[name=alone]")) twin.checked = control.checked;
    this.update();
    this.redraw(this.panels.find(({ figure }) => figure.contains(control)));
  }

  // What was clicked in a figure is marked wherever it is, and no view turns.
  pick(thing) {
    Object.assign(this, { chosen: thing?.key ?? NOTHING, pins: thing?.pins ?? {} });
    this.update();
    this.drawAll();
  }

  // A row or a legend's entry also turns the views to its thing.
  choose(entry) {
    const key = Number(entry.dataset.key), [show] = this.all("[name=show]"), turned = new Set();
    if (key === this.chosen) return this.pick(undefined);
    const holders = this.panels.filter((panel) => panel.whereIs(key));
    const option = entry.dataset.option ?? holders.map((panel) => panel.whereIs(key).option).find(Boolean);
    if (option) show.value = option;
    for (const box of this.all(`[data-layer="${key}"]`)) box.checked = true;
    Object.assign(this, { chosen: entry.dataset.option ? NOTHING : key, pins: {} });
    this.update();
    for (const panel of holders) {
      if (!turned.has(panel.camera)) panel.turnTo(panel.whereIs(key));
      turned.add(panel.camera);
    }
    this.drawAll();
    if (entry.tagName === "TR") (holders[0]?.figure ?? show?.closest("figure"))?.scrollIntoView({ block: "nearest" });
  }

  // The panel that is being changed follows at once, and the others when it rests.
  redraw(panel) {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.rest);
    this.frame = requestAnimationFrame(() => {
      panel?.draw(QUICK);
      this.rest = setTimeout(() => this.drawAll(), REST_MILLISECONDS);
    });
  }

  drawAll() {
    for (const panel of this.panels) panel.draw(SHARP);
  }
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
  const plots = report.plots.values();
  const sections = [...document.querySelectorAll("section")].map((element) => new Section(element, plots));
  const refresh = (printing = false) => {
    document.documentElement.classList.toggle("paper", printing);
    const style = getComputedStyle(document.documentElement);
    for (const name of ["paper", "ink", "muted", "line"]) theme[name] = style.getPropertyValue(`--${name}`).trim();
    theme.printing = printing;
    for (const section of sections) {
      section.update();
      section.drawAll();
    }
  };
  let resized, width = innerWidth;
  addEventListener("resize", () => {
    if (width === innerWidth || theme.printing) return; // a phone's bars come and go while it scrolls
    width = innerWidth;
    clearTimeout(resized);
    resized = setTimeout(() => refresh(theme.printing), REST_MILLISECONDS);
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => refresh(theme.printing));
  addEventListener("beforeprint", () => refresh(true));
  addEventListener("afterprint", () => refresh());
  refresh();
}

addEventListener("DOMContentLoaded", start); // by then the views' own scripts have run
