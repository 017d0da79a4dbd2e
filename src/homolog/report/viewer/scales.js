// Colour scales, as Scale in content.py has them, and their keys. Lengths are in CSS pixels.

const KEY_HEIGHT = 40;

const channelsOf = (color) => [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
const placeOn = ({ low, high }, value, left, right) => left + ((right - left) * (value - low)) / (high - low);

function along(colors, low, high, value) {
  const place = Math.min(Math.max((value - low) / (high - low), 0), 1) * (colors.length - 1);
  const [from, to] = [Math.floor(place), Math.ceil(place)].map((k) => channelsOf(colors[k]));
  return from.map((channel, k) => channel + (to[k] - channel) * (place % 1));
}

function colorAt({ low, high, colors, band }, value) {
  if (Number.isNaN(value)) return channelsOf(report.blank);
  if (!band) return along(colors, low, high, value);
  if (value < band[0]) return low < band[0] ? along(colors.slice(0, 2), low, band[0], value) : channelsOf(colors[0]);
  if (value > band[1]) return high > band[1] ? along(colors.slice(3), band[1], high, value) : channelsOf(colors[4]);
  return low >= band[0] && high <= band[1] ? along(report.within, low, high, value) : channelsOf(colors[2]);
}

function gradient(context, scale, left, right) {
  const fill = context.createLinearGradient(left, 0, right, 0);
  for (let share = 0; share <= 1; share += 1 / 512) {
    fill.addColorStop(share, `rgb(${colorAt(scale, scale.low + share * (scale.high - scale.low)).map(Math.round)})`);
  }
  return fill;
}

// The band's limits come first; a tick that would collide with an earlier one is left out.
function drawTicks(context, scale, left, right, y) {
  Object.assign(context, { fillStyle: theme.ink, textAlign: "center" });
  const { low, high, band } = scale, taken = [];
  const even = [0, 1, 0.5, 0.25, 0.75].map((share) => low + share * (high - low));
  for (const value of band ? [...band, low, high, 0] : even) {
    const x = placeOn(scale, value, left, right);
    if (value < low || x > right + 1 || taken.some((other) => Math.abs(other - x) < 44)) continue;
    taken.push(x);
    context.fillText(brief(value), x, y);
  }
}

// A limit of the band that the range does not pass stands beside the bar, with the colour beyond it.
function drawScale(context, scale, [width, height]) {
  const { low, high, band, colors } = scale, top = height - KEY_HEIGHT + 4;
  const ends = band ? [[low >= band[0], 36, `< ${brief(band[0])}`, 0], [high <= band[1], width - 36, `> ${brief(band[1])}`, 4]] : [];
  const margin = ends.some(([stands]) => stands) ? 92 : 0.15 * width;
  context.font = `13px ${FONT}`;
  context.fillStyle = gradient(context, scale, margin, width - margin);
  context.fillRect(margin, top, width - 2 * margin, 10);
  drawTicks(context, scale, margin, width - margin, height - 14);
  for (const [, x, text, color] of ends.filter(([stands]) => stands)) {
    context.fillStyle = colors[color];
    context.fillRect(x - 14, top, 28, 10);
    context.fillStyle = theme.ink;
    context.fillText(text, x, height - 14);
  }
}
