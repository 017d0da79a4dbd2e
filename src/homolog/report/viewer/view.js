// A 3D view: its layers, its marks, and what lies under the pointer.

const FADED = 205; // the grey of the other layers, while one is chosen
const SURFACE = 0.04; // how far behind the drawn surface a point still counts as on it
const PROBE_PIXELS = 120;

// Even directions, to find one from which a point can be seen.
const DIRECTIONS = Array.from({ length: 48 }, (_, n) => {
  const z = 1 - (2 * n + 1) / 48, ring = Math.sqrt(1 - z * z);
  return [ring * Math.cos(2.4 * n), ring * Math.sin(2.4 * n), z];
});

function unpackLayer(layer, place) {
  const points = Float32Array.from(unpack(layer.vertices, Int16Array), (value) => value / report.unit);
  const faces = unpack(layer.faces, Uint16Array);
  const normals = faces
    ? vertexNormals(points, faces)
    : Float32Array.from(unpack(layer.normals, Int8Array), (value) => value / 127);
  const colors = unpack(layer.colors, Uint8Array), values = unpack(layer.values, Float32Array);
  const extras = Object.entries(layer.extras).map(([name, array]) => [name, unpack(array, Float32Array)]);
  return { ...layer, number: place + 1, points, faces, normals, colors, values, extras: Object.fromEntries(extras) };
}

panelKinds.view = class extends Panel {
  constructor(figure, plot, section) {
    super(figure, plot, section);
    this.camera = plot.linked ? section.camera : new Camera(plot.turn);
    this.layers = plot.layers.map(unpackLayer);
    this.marks = new Marks(plot.marks);
    steer(this);
  }

  get offered() {
    return this.layers.filter(({ option }) => !option || option === this.section.values.show);
  }

  get shown() {
    const { hidden, chosen, values } = this.section, offered = this.offered;
    const alone = values.alone && offered.some(({ key }) => key === chosen);
    return offered.filter(({ key }) => (alone ? key === chosen : !hidden.has(key)));
  }

  update() {
    scripts[this.plot.script]?.(this, this.section);
    const offered = new Set(this.offered.map(({ key }) => key));
    for (const box of this.figure.querySelectorAll("[data-layer]")) {
      box.closest("li").hidden = !offered.has(Number(box.dataset.layer));
    }
  }

  // The part of the canvas above the key, in CSS pixels.
  get box() {
    return [this.size[0], this.size[1] - (this.plot.scale ? KEY_HEIGHT : 0)];
  }

  rasterise(camera, width, height) {
    const frame = new Frame(width, height), unit = (camera.zoom * Math.min(width, height)) / 2;
    const { chosen } = this.section, shown = this.shown, fades = shown.some(({ key }) => key === chosen);
    for (const layer of shown) {
      const screen = camera.project(layer.points, width, height), light = camera.shade(layer.normals);
      const faded = fades && layer.key !== chosen;
      const colors = faded ? new Uint8Array(layer.colors.length).fill(FADED) : layer.colors;
      // Where scans lie on each other, the chosen one is in front.
      if (fades && !faded && !layer.decal && !shown.some(({ decal }) => decal)) {
        for (let at = 2; at < screen.length; at += 3) screen[at] += SURFACE * unit;
      }
      if (layer.faces) frame.drawFaces(screen, layer, colors, light);
      else if (layer.decal) frame.drawDecal(screen, layer, colors, Math.max(layer.radius * unit, 1), camera.axes[2]);
      else frame.drawPoints(screen, layer, colors, light, Math.min(Math.max(layer.radius * unit, 0.5), 8));
    }
    // Into CSS pixels, and whether the surface hides the point.
    frame.locate = (point, density = 1) => {
      const [x, y, z] = camera.project(point, width, height);
      return { x: x / density, y: y / density, behind: frame.depths[frame.pixelAt(x, y)] > z + SURFACE * unit };
    };
    return frame;
  }

  paint(context, density) {
    const { plot, section } = this, [width, height] = this.box.map((side) => Math.max(1, Math.round(side * density)));
    const frame = this.frame = this.rasterise(this.camera, width, height), shown = this.shown;
    this.density = density;
    if (shown.some(({ decal }) => decal) && shown[0].faces) frame.outlineSteps(5);
    context.putImageData(frame.image, 0, 0);
    this.marks.draw(context, (point) => frame.locate(point, density), section.chosen, this.box);
    const pin = section.pins[plot.side];
    if (pin) drawRing(context, frame.locate(pin, density));
    if (plot.scale) drawScale(context, plot.scale, this.size);
  }

  thingAt(x, y) {
    const mark = this.marks.thingAt(x, y);
    if (mark) return mark;
    const { frame, plot } = this, pixel = frame?.pixelAt(x * this.density, y * this.density);
    const layer = this.layers[frame?.layers[pixel] - 1];
    if (!layer) return undefined;
    const vertex = frame.vertices[pixel], part = layer.parts[layer.extras.part?.[vertex]];
    const value = layer.values?.[vertex], partner = layer.extras.partner && rowOf(layer.extras.partner, vertex);
    const reading = value === undefined ? "" : Number.isNaN(value) ? plot.blank : `${plot.quantity} ${brief(value)}`;
    const thing = { key: part?.key ?? layer.key, text: listed([layer.name, part?.name, reading.trim()]) };
    if (partner) {
      thing.pins = { [plot.side]: rowOf(layer.points, vertex), [1 - plot.side]: Number.isNaN(partner[0]) ? null : partner };
      thing.text ||= Number.isNaN(partner[0]) ? "no counterpart" : "click to mark its partner";
    }
    return thing;
  }

  // The place of a thing, and the side that it is best seen from.
  whereIs(key) {
    const layer = this.layers.find((each) => each.key === key);
    if (!layer) return this.marks.whereIs(key) ?? this.whereIsPart(key);
    const point = [0, 0, 0], count = layer.points.length / 3;
    layer.points.forEach((value, at) => { point[at % 3] += value / count; });
    // A scan's normals have no sign, but most of its surface faces away from its own middle.
    const direction = [0, 0, 0];
    for (let n = 0; n < count; n += 7) {
      const normal = rowOf(layer.normals, n), sign = Math.sign(dot(normal, rowOf(layer.points, n)) - dot(normal, point));
      normal.forEach((value, k) => { direction[k] += (7 * sign * value) / count; });
    }
    return { point, direction, option: this.offered.some((each) => each.key === key) ? "" : layer.option, isLayer: true };
  }

  // Its vertex that is nearest its middle.
  whereIsPart(key) {
    for (const { parts, extras, points } of this.layers) {
      const number = parts.findIndex((part) => part.key === key), own = [];
      if (number >= 0) extras.part.forEach((part, n) => part === number && own.push(rowOf(points, n)));
      if (!own.length) continue;
      const middle = [0, 1, 2].map((k) => own.reduce((sum, point) => sum + point[k], 0) / own.length);
      const apart = (point) => dot(point, point) - 2 * dot(point, middle);
      return { point: own.reduce((best, point) => (apart(point) < apart(best) ? point : best)) };
    }
  }

  turnTo({ point, direction, isLayer, inside }) {
    const { camera } = this;
    camera.centre = camera.zoom > 1.2 ? point : [0, 0, 0];
    if (inside || (isLayer && Math.hypot(...direction) < 0.05)) return;
    camera.face(isLayer ? unitOf(direction) : this.clearSide(point, direction ?? this.normalNear(point)));
  }

  normalNear(point) {
    let least = Infinity, normal = this.camera.axes[2];
    for (const { points, normals } of this.shown) {
      for (let at = 0; at < points.length; at += 3) {
        const square = (points[at] - point[0]) ** 2 + (points[at + 1] - point[1]) ** 2 + (points[at + 2] - point[2]) ** 2;
        if (square < least) [least, normal] = [square, rowOf(normals, at / 3)];
      }
    }
    return normal;
  }

  // The direction nearest the normal, of either sign, from which nothing hides the point.
  clearSide(point, normal) {
    const along = (way) => Math.abs(dot(way, normal)) + 0.05 * dot(way, normal), probe = new Camera();
    const ways = [normal, normal.map((value) => -value), ...DIRECTIONS].sort((a, b) => along(b) - along(a));
    Object.assign(probe, { centre: point, zoom: 4 });
    return unitOf(ways.slice(0, 24).find((way) => {
      probe.face(unitOf(way));
      return !this.rasterise(probe, PROBE_PIXELS, PROBE_PIXELS).locate(point).behind;
    }) ?? normal);
  }
};
