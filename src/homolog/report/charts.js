// Histograms, and the keys below the views. Lengths are in CSS pixels.

const KEY_HEIGHT = 40;
const INK = "#1d2430";

const brief = (value) => String(Number(value.toPrecision(3)));

function fitCanvas(canvas, density) {
  canvas.width = Math.max(1, Math.round(canvas.clientWidth * density));
  canvas.height = Math.round(canvas.clientHeight * density);
  const context = canvas.getContext("2d");
  context.scale(density, density);
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  return Object.assign(context, { font: "13px system-ui, sans-serif", textBaseline: "middle" });
}

// The colour of a value, as Scale gives it in content.py.
function colorAt({ low, high, colors, band }, value) {
  let place = ((value - low) / (high - low)) * (colors.length - 1);
  if (band && value < band[0]) place = low < band[0] ? (value - low) / (band[0] - low) : 0;
  else if (band && value > band[1]) place = high > band[1] ? 3 + (value - band[1]) / (high - band[1]) : 4;
  else if (band) place = 2;
  place = Math.min(Math.max(place, 0), colors.length - 1);
  const [from, to] = [Math.floor(place), Math.ceil(place)].map((k) => parseInt(colors[k].slice(1), 16));
  return [16, 8, 0].map((shift) => (from >> shift & 255) * (1 - place % 1) + (to >> shift & 255) * (place % 1));
}

function gradient(context, scale, left, right) {
  const fill = context.createLinearGradient(left, 0, right, 0);
  for (let share = 0; share <= 1; share += 1 / 512) {
    fill.addColorStop(share, `rgb(${colorAt(scale, scale.low + share * (scale.high - scale.low))})`);
  }
  return fill;
}

const placeOn = ({ low, high }, value, left, right) => left + ((right - left) * (value - low)) / (high - low);

// The band's limits come first; a tick that would collide with an earlier one is left out.
function drawTicks(context, scale, left, right, y) {
  Object.assign(context, { fillStyle: INK, textAlign: "center" });
  const { low, high, band } = scale, taken = [];
  const even = [0, 0.25, 0.5, 0.75, 1].map((share) => low + share * (high - low));
  for (const value of band ? [...band, low, high, 0] : even) {
    const x = placeOn(scale, value, left, right);
    if (value < low || x > right + 1 || taken.some((other) => Math.abs(other - x) < 40)) continue;
    taken.push(x);
    context.fillText(brief(value), x, y);
  }
}

function drawScale(context, scale) {
  const { clientWidth: width, clientHeight: height } = context.canvas;
  const left = 0.15 * width, right = 0.85 * width;
  context.fillStyle = gradient(context, scale, left, right);
  context.fillRect(left, height - KEY_HEIGHT + 4, right - left, 10);
  drawTicks(context, scale, left, right, height - 14);
}

function drawLegend(context, layers) {
  const { clientWidth: width, clientHeight: height } = context.canvas;
  context.textAlign = "left";
  const widths = layers.map(({ name }) => context.measureText(name).width + 36), y = height - KEY_HEIGHT / 2;
  let x = Math.max(8, (width - widths.reduce((sum, each) => sum + each, -18)) / 2);
  layers.forEach(({ name, colors }, n) => {
    context.fillStyle = `rgb(${colors.subarray(0, 3)})`;
    context.fillRect(x, y - 6, 12, 12);
    context.fillStyle = INK;
    context.fillText(name, x + 18, y);
    x += widths[n];
  });
}

class Histogram {
  constructor(canvas, plot) {
    Object.assign(this, { canvas, plot });
  }

  draw(density) {
    const { canvas, plot: { shares, scale } } = this, context = fitCanvas(canvas, density);
    const left = 56, right = canvas.clientWidth - 36, top = 16, bottom = canvas.clientHeight - 32;
    const step = [1, 1.5, 2, 2.5, 4, 5, 10, 15, 20].find((size) => 4 * size >= Math.max(...shares)) ?? 25;
    const heightOf = (share) => ((bottom - top) * share) / (4 * step);
    context.textAlign = "right";
    for (let share = 0; share <= 4 * step; share += step) {
      context.fillStyle = "#e0e4ea";
      context.fillRect(left, bottom - heightOf(share), right - left, 1);
      context.fillStyle = INK;
      context.fillText(`${share}%`, left - 8, bottom - heightOf(share));
    }
    const width = (right - left) / shares.length;
    context.fillStyle = gradient(context, scale, left, right);
    shares.forEach((share, n) => context.fillRect(left + n * width, bottom, width - 1, -heightOf(share)));
    context.fillStyle = INK;
    for (const limit of scale.band ?? []) {
      const x = placeOn(scale, limit, left, right);
      for (let y = top; x >= left && x <= right && y < bottom; y += 8) context.fillRect(x, y, 1, 4);
    }
    drawTicks(context, scale, left, right, bottom + 16);
  }
}

// Each of [x, y, name] gets the first place beside its point that is free, or else none.
function drawLabels(context, labels) {
  const taken = labels.map(([x, y]) => [x - 4, x + 4, y, 10]);
  Object.assign(context, { textAlign: "left", lineJoin: "round", strokeStyle: "#fff", lineWidth: 3 });
  for (const [x, y, name] of labels) {
    const width = context.measureText(name).width;
    const isFree = ([left, middle]) => left > 0 && left + width < context.canvas.clientWidth &&
      taken.every(([from, to, height, room]) => to < left || from > left + width || Math.abs(height - middle) > room);
    const places = [0, -11, 11].flatMap((up) => [[x + 7, y + up], [x - 7 - width, y + up]]);
    const place = [...places, [x - width / 2, y - 14], [x - width / 2, y + 14]].find(isFree);
    if (!name || !place) continue;
    taken.push([place[0], place[0] + width, place[1], 13]);
    context.strokeText(name, ...place);
    context.fillText(name, ...place);
  }
}
