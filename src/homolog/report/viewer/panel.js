// What every figure shares: its canvas, the reading under the pointer, and saving it.

const report = JSON.parse(document.getElementById("data").textContent);
const SHARP = 2, QUICK = 1; // canvas pixels to a CSS pixel: at rest, and while a view moves
const PAPER_SIZE = [480, 400]; // of a printed canvas, whatever the window's width
const FONT = "system-ui, sans-serif";

const theme = {}; // the style sheet's colours, and whether the page is being printed
const panelKinds = {}; // by their plot's `kind`
// By a view's `script`: (view, section) => {}. It runs when a control or the choice changes, and may
// change the layers' points, normals, colors and values, and the marks' points.
const scripts = {};

const brief = (value) => String(Number(value.toPrecision(3)));
const listed = (texts) => texts.filter(Boolean).join(", ");

function unpack(number, Type) {
  if (number === undefined) return undefined;
  const text = atob(report.arrays[number]), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Type(bytes.buffer);
}

class Panel {
  constructor(figure, plot, section) {
    const canvas = figure.querySelector("canvas");
    Object.assign(this, { figure, plot, section, canvas, size: [1, 1], dragged: false });
    canvas.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "touch") this.say(event.buttons ? "" : this.thingAt(event.offsetX, event.offsetY)?.text);
    });
    canvas.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && this.say(""));
    canvas.addEventListener("click", (event) => this.dragged || this.pick(event.offsetX, event.offsetY));
    figure.querySelector(".save").onclick = () => this.save();
  }

  update() {}

  whereIs() {}

  turnTo() {}

  say(text = "") {
    this.figure.querySelector(".reading").textContent = text;
  }

  pick(x, y) {
    const thing = this.thingAt(x, y);
    this.section.pick(thing);
    this.say(thing?.text);
  }

  draw(density) {
    const { canvas } = this;
    this.size = theme.printing ? PAPER_SIZE : [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = this.size.map((side) => Math.max(1, Math.round(side * density)));
    const context = canvas.getContext("2d");
    context.scale(density, density);
    this.paint(Object.assign(context, { font: `13px ${FONT}`, textBaseline: "middle" }), density);
  }

  // With the legend, which on the page is no part of the canvas.
  save() {
    const entries = [...this.figure.querySelectorAll(".legend li:not([hidden]) button")], LINE = 20;
    const [width, height] = this.size, picture = document.createElement("canvas"), context = picture.getContext("2d");
    Object.assign(picture, { width: SHARP * width, height: SHARP * (height + LINE * entries.length) });
    context.scale(SHARP, SHARP);
    Object.assign(context, { fillStyle: theme.paper, font: `13px ${FONT}`, textBaseline: "middle" });
    context.fillRect(0, 0, picture.width, picture.height);
    context.drawImage(this.canvas, 0, 0, width, height);
    entries.forEach((entry, n) => {
      context.fillStyle = entry.firstChild.style.backgroundColor;
      context.fillRect(12, height + LINE * n + 2, 12, 12);
      context.fillStyle = theme.ink;
      context.fillText(entry.textContent, 30, height + LINE * n + 9);
    });
    const download = `${this.plot.title.split(/[,(;:]/)[0].trim()}.png`;
    Object.assign(document.createElement("a"), { download, href: picture.toDataURL() }).click();
  }
}
