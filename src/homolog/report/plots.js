// The panels of charts.py.

function drawGrid(context, box, [low, high], across, suffix = "") {
  const rough = (high - low) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((size) => size * power >= rough);
  context.textAlign = across ? "center" : "right";
  for (let n = Math.ceil(low / step); n * step <= high; n++) {
    const at = across ? placeOn({ low, high }, n * step, box.left, box.right) : placeOn({ low, high }, n * step, box.bottom, box.top);
    context.fillStyle = n ? "#e0e4ea" : "#b4bbc7";
    if (across) context.fillRect(at, box.top, 1, box.bottom - box.top);
    else context.fillRect(box.left, at, box.right - box.left, 1);
    context.fillStyle = INK;
    context.fillText(brief(n * step) + suffix, across ? at : box.left - 8, across ? box.bottom + 14 : at);
  }
}

plotKinds.bars = class {
  constructor(canvas, plot) {
    Object.assign(this, { canvas, plot });
  }

  draw(density) {
    const { canvas, plot: { labels, shares } } = this, context = fitCanvas(canvas, density);
    const box = { left: 56, right: canvas.clientWidth - 24, top: 16, bottom: canvas.clientHeight - 32 };
    const high = 1.1 * Math.max(...shares), width = (box.right - box.left) / shares.length;
    drawGrid(context, box, [0, high], false, "%");
    context.textAlign = "center";
    shares.forEach((share, n) => {
      const x = box.left + (n + 0.5) * width, y = placeOn({ low: 0, high }, share, box.bottom, box.top);
      context.fillStyle = "#0072b2";
      context.fillRect(x - 0.4 * width, y, 0.8 * width, box.bottom - y);
      context.fillStyle = INK;
      context.fillText(share.toFixed(1), x, y - 9);
      context.fillText(labels[n], x, box.bottom + 16);
    });
  }
};

plotKinds.scatter = class {
  constructor(canvas, plot) {
    Object.assign(this, { canvas, plot, places: [] });
    const controls = Object.assign(document.createElement("div"), { className: "controls" });
    this.choices = ["Across", "Up"].map((text, axis) => {
      const label = document.createElement("label"), choice = document.createElement("select");
      choice.append(...plot.axes.map((name, n) => new Option(name, n, n === axis, n === axis)));
      choice.oninput = () => this.draw(SHARP);
      label.append(text, choice);
      controls.append(label);
      return choice;
    });
    canvas.before(controls);
    canvas.onpointermove = ({ offsetX, offsetY }) => {
      const distances = this.places.map(([x, y]) => Math.hypot(x - offsetX, y - offsetY));
      const least = Math.min(...distances);
      canvas.closest("figure").querySelector("output").textContent = least < 12 ? plot.names[distances.indexOf(least)] : "";
    };
  }

  draw(density) {
    const { canvas, plot } = this, context = fitCanvas(canvas, density);
    const bottom = canvas.clientHeight - 32 - (plot.legend.length ? KEY_HEIGHT - 8 : 0);
    const box = { left: 56, right: canvas.clientWidth - 24, top: 12, bottom };
    const columns = this.choices.map((choice) => plot.values.map((row) => row[choice.value]));
    const lows = columns.map((column) => Math.min(...column)), highs = columns.map((column) => Math.max(...column));
    const sides = [box.right - box.left, box.bottom - box.top];
    const own = sides.map((side, k) => 1.2 * (highs[k] - lows[k]) / side);
    const units = own.map((unit) => (plot.oneScale ? Math.max(...own) : unit) || 1);
    const ranges = sides.map((side, k) => [-1, 1].map((sign) => (lows[k] + highs[k] + sign * units[k] * side) / 2));
    ranges.forEach((range, k) => drawGrid(context, box, range, !k));
    this.places = columns[0].map((x, n) => [box.left + (x - ranges[0][0]) / units[0], bottom - (columns[1][n] - ranges[1][0]) / units[1]]);
    this.places.forEach(([x, y], n) => {
      Object.assign(context, { strokeStyle: plot.colors[n], fillStyle: plot.hollow[n] ? "#fff" : plot.colors[n], lineWidth: 2 });
      context.beginPath();
      context.arc(x, y, 4, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    });
    this.drawNames(context);
    const channels = (color) => Uint8Array.from([1, 3, 5], (at) => parseInt(color.slice(at, at + 2), 16));
    drawLegend(context, plot.legend.map(([name, color]) => ({ name, colors: channels(color) })));
  }

  // Hollow points choose first. A name that finds no room still shows under the pointer.
  drawNames(context) {
    const { plot, places } = this, order = [...places.keys()].sort((a, b) => plot.hollow[b] - plot.hollow[a]);
    Object.assign(context, { fillStyle: INK, font: "12px system-ui, sans-serif" });
    drawLabels(context, order.map((n) => [...places[n], plot.names[n]]));
  }
};
