// Named points over a view, and the lines between them. Lengths are in CSS pixels.

const REACH = 11; // of the pointer
const HIGHLIGHT = "#e5007e"; // no scale has this colour

function drawRing(context, { x, y, behind }) {
  context.save();
  context.setLineDash(behind ? [3, 3] : []);
  for (const [strokeStyle, lineWidth] of [["#fff", 6], [HIGHLIGHT, 3]]) {
    Object.assign(context, { strokeStyle, lineWidth });
    context.beginPath();
    context.arc(x, y, 9, 0, 2 * Math.PI);
    context.stroke();
  }
  context.restore();
}

function drawLine(context, from, to, strokeStyle, lineWidth) {
  Object.assign(context, { strokeStyle, lineWidth });
  context.beginPath();
  context.moveTo(from.x, from.y);
  context.lineTo(to.x, to.y);
  context.stroke();
}

// Each of { x, y, name } gets the nearest free place, with a line to it if that is not beside it.
function drawLabels(context, labels, dots, [width, height]) {
  const HALF = 7, taken = dots.map(({ x, y }) => [x - 4, x + 4, y - 4, y + 4]), placed = [];
  const isFree = ([left, right, top, bottom]) => left > 0 && right < width && top > 0 && bottom < height &&
    taken.every((box) => box[1] < left || box[0] > right || box[3] < top || box[2] > bottom);
  for (const label of labels) {
    const length = context.measureText(label.name).width;
    search: for (let distance = 9; distance < 130; distance += 12) {
      for (let turn = 0; turn < 12; turn++) {
        const angle = (Math.PI / 6) * Math.ceil(turn / 2) * (turn % 2 ? -1 : 1);
        const end = { x: label.x + distance * Math.cos(angle), y: label.y + distance * Math.sin(angle) };
        const left = end.x - (length * (1 - Math.cos(angle))) / 2, middle = end.y + HALF * Math.sin(angle);
        const box = [left - 1, left + length + 1, middle - HALF, middle + HALF];
        if (!isFree(box)) continue;
        taken.push(box);
        placed.push([label.name, left, middle]);
        if (distance > 9) drawLine(context, label, end, theme.muted, 0.8);
        break search;
      }
    }
  }
  Object.assign(context, { textAlign: "left", lineJoin: "round", strokeStyle: theme.paper, fillStyle: theme.ink, lineWidth: 3 });
  for (const label of placed) {
    context.strokeText(...label);
    context.fillText(...label);
  }
}

function nearest(things, distanceTo) {
  let least = REACH, found;
  for (const thing of things) {
    const distance = distanceTo(thing);
    if (distance < least) [least, found] = [distance, thing];
  }
  return found;
}

function distanceToLine(x, y, from, to) {
  const across = to.x - from.x, down = to.y - from.y;
  const share = Math.min(Math.max(((x - from.x) * across + (y - from.y) * down) / (across ** 2 + down ** 2), 0), 1);
  return Math.hypot(x - from.x - share * across, y - from.y - share * down);
}

class Marks {
  constructor({ points = [], links = [], inside = false, labelled = true } = {}) {
    Object.assign(this, { points, links, inside, labelled, places: [] });
  }

  draw(context, locate, chosen, box) {
    const places = this.places = this.points.map((mark) => {
      const place = locate(mark.point);
      return { ...mark, ...place, behind: place.behind && !this.inside };
    });
    const isChosen = ({ key, group }) => key === chosen || group === chosen;
    for (const link of this.links) drawLine(context, ...link.ends.map((n) => places[n]), link.color || theme.ink, 1.5);
    for (const link of this.links.filter(isChosen)) drawLine(context, ...link.ends.map((n) => places[n]), HIGHLIGHT, 4);
    for (const { x, y, behind, color, hollow } of places) {
      const fillStyle = color && !hollow ? color : "#fff", strokeStyle = hollow ? color : "#000";
      Object.assign(context, { globalAlpha: behind ? 0.25 : 1, fillStyle, strokeStyle, lineWidth: hollow ? 2 : 1 });
      context.beginPath();
      context.arc(x, y, color ? 4.5 : 3.5, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    }
    context.globalAlpha = 1;
    const picked = places.filter(isChosen), seen = places.filter(({ behind }) => !behind);
    for (const place of picked) drawRing(context, place);
    // What is chosen takes its place first, and then what needs a look.
    const others = seen.filter((place) => !isChosen(place) && (this.labelled || place.hollow));
    context.font = `12px ${FONT}`;
    const labels = [...picked, ...others.sort((a, b) => Boolean(b.hollow) - Boolean(a.hollow))];
    drawLabels(context, labels, seen, box);
  }

  thingAt(x, y) {
    const { places } = this;
    const found = nearest(places.filter(({ behind }) => !behind), (place) => Math.hypot(place.x - x, place.y - y)) ??
      nearest(this.links.filter(({ name }) => name), ({ ends }) => 2 * distanceToLine(x, y, ...ends.map((n) => places[n])));
    return found && { key: found.key, text: listed([found.name, found.reading]) };
  }

  whereIs(key) {
    const link = this.links.find((each) => each.key === key || each.group === key);
    const mark = this.points.find((each) => each.key === key || each.group === key) ?? this.points[link?.ends[0]];
    return mark && { point: mark.point, direction: mark.direction, inside: this.inside };
  }
}
