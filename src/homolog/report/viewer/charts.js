// Histograms, and the panels of charts.py. Lengths are in CSS pixels.

function drawGrid(context, box, [low, high], across, suffix = "") {
  const rough = (high - low) / (across && box.right < 400 ? 3 : 5), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((size) => size * power >= rough);
  context.textAlign = across ? "center" : "right";
  for (let n = Math.ceil(low / step); n * step <= high; n++) {
    const at = placeOn({ low, high }, n * step, ...(across ? [box.left, box.right] : [box.bottom, box.top]));
    context.fillStyle = n ? theme.line : theme.muted;
    if (across) context.fillRect(at, box.top, 1, box.bottom - box.top);
    else context.fillRect(box.left, at, box.right - box.left, 1);
    context.fillStyle = theme.ink;
    context.fillText(brief(n * step) + suffix, across ? at : box.left - 8, across ? box.bottom + 14 : at);
  }
}

// Shares in per cent, as columns of equal width.
class Columns extends Panel {
  drawColumns(context, fill, gap) {
    const { shares } = this.plot, high = 1.1 * Math.max(...shares) || 1;
    const box = this.box = { left: 56, right: this.size[0] - 32, top: 16, bottom: this.size[1] - 32 };
    const width = (box.right - box.left) / shares.length;
    drawGrid(context, box, [0, high], false, "%");
    context.fillStyle = fill(box);
    return shares.map((share, n) => {
      const x = box.left + (n + 0.5) * width, y = placeOn({ low: 0, high }, share, box.bottom, box.top);
      context.fillRect(x - (width * (1 - gap)) / 2, y, width * (1 - gap), box.bottom - y);
      return { x, y, width };
    });
  }

  thingAt(x) {
    const { box, plot: { shares } } = this, n = Math.floor(((x - box.left) / (box.right - box.left)) * shares.length);
    return n in shares ? { text: `${this.nameOf(n)}: ${brief(shares[n])}%` } : undefined;
  }
}

panelKinds.histogram = class extends Columns {
  nameOf(n) {
    const { scale: { low, high }, shares } = this.plot;
    return [n, n + 1].map((edge) => brief(low + (edge * (high - low)) / shares.length)).join(" to ");
  }

  paint(context) {
    const { scale } = this.plot;
    this.drawColumns(context, ({ left, right }) => gradient(context, scale, left, right), 0.1);
    const { left, right, top, bottom } = this.box;
    context.fillStyle = theme.ink;
    for (const limit of scale.band ?? []) {
      const x = placeOn(scale, limit, left, right);
      for (let y = top; x >= left && x <= right && y < bottom; y += 8) context.fillRect(x, y, 1, 4);
    }
    drawTicks(context, scale, left, right, bottom + 16);
  }
};

panelKinds.bars = class extends Columns {
  nameOf(n) {
    return this.plot.labels[n];
  }

  paint(context) {
    const { labels, shares } = this.plot, tops = this.drawColumns(context, () => "#0072b2", 0.2);
    Object.assign(context, { fillStyle: theme.ink, textAlign: "center" });
    tops.forEach(({ x, y, width }, n) => {
      context.fillText(shares[n].toFixed(1), x, y - 9, width - 2);
      context.fillText(labels[n], x, this.box.bottom + 16, width - 2);
    });
  }
};

panelKinds.scatter = class extends Panel {
  constructor(figure, plot, section) {
    super(figure, plot, section);
    this.marks = new Marks(plot.marks);
  }

  update() {
    const chosen = [...this.figure.querySelectorAll("select")].map(({ selectedIndex }) => selectedIndex);
    this.axes = chosen.length ? chosen : [0, 1];
    for (const mark of this.marks.points) {
      mark.reading = listed([mark.groupName, ...this.axes.map((axis) => `${this.plot.axes[axis]} ${brief(mark.point[axis])}`)]);
    }
  }

  paint(context) {
    const { plot, axes, size, marks } = this, box = { left: 76, right: size[0] - 24, top: 12, bottom: size[1] - 50 };
    const columns = axes.map((axis) => marks.points.map(({ point }) => point[axis]));
    const lows = columns.map((column) => Math.min(...column)), highs = columns.map((column) => Math.max(...column));
    const sides = [box.right - box.left, box.bottom - box.top];
    const own = sides.map((side, k) => (1.2 * (highs[k] - lows[k])) / side);
    const units = own.map((unit) => (plot.oneScale ? Math.max(...own) : unit) || 1);
    const ranges = sides.map((side, k) => [-1, 1].map((sign) => (lows[k] + highs[k] + sign * units[k] * side) / 2));
    ranges.forEach((range, k) => drawGrid(context, box, range, !k));
    context.textAlign = "center";
    context.fillText(plot.axes[axes[0]], (box.left + box.right) / 2, size[1] - 14);
    context.save();
    context.rotate(-Math.PI / 2);
    context.fillText(plot.axes[axes[1]], -(box.top + box.bottom) / 2, 14);
    context.restore();
    const locate = (point) => ({
      x: box.left + (point[axes[0]] - ranges[0][0]) / units[0],
      y: box.bottom - (point[axes[1]] - ranges[1][0]) / units[1],
    });
    marks.draw(context, locate, this.section.chosen, [size[0], box.bottom]);
  }

  thingAt(x, y) {
    return this.marks.thingAt(x, y);
  }

  whereIs(key) {
    return this.marks.whereIs(key);
  }
};
