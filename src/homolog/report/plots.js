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
    const unit = 1.2 * Math.max(...sides.map((side, k) => (highs[k] - lows[k]) / side)) || 1;
    const ranges = sides.map((side, k) => [-1, 1].map((sign) => (lows[k] + highs[k] + sign * unit * side) / 2));
    ranges.forEach((range, k) => drawGrid(context, box, range, !k));
    this.places = columns[0].map((x, n) => [box.left + (x - ranges[0][0]) / unit, bottom - (columns[1][n] - ranges[1][0]) / unit]);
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
    const { plot, places, canvas } = this, taken = places.map(([x, y]) => [x - 4, x + 4, y]);
    Object.assign(context, { fillStyle: INK, textAlign: "left", font: "12px system-ui, sans-serif" });
    for (const n of [...places.keys()].sort((a, b) => plot.hollow[b] - plot.hollow[a])) {
      const [x, y] = places[n], width = context.measureText(plot.names[n]).width;
      const isFree = (left) => left > 0 && left + width < canvas.clientWidth &&
        taken.every(([from, to, height]) => to < left || from > left + width || Math.abs(height - y) > 11);
      const left = [x + 8, x - 8 - width].find(isFree);
      if (left === undefined) continue;
      taken.push([left, left + width, y]);
      context.fillText(plot.names[n], left, y);
    }
  }
};
