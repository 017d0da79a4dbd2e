// A 3D view, rasterised on the CPU: it needs no WebGL, and a page may hold any number of them.

const LIGHT = [-0.28, 0.4, 0.87];
const WHITE = 0xffffffff;

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

function normalise(vectors) {
  for (let at = 0; at < vectors.length; at += 3) {
    const length = Math.sqrt(vectors[at] ** 2 + vectors[at + 1] ** 2 + vectors[at + 2] ** 2) || 1;
    for (let axis = 0; axis < 3; axis++) vectors[at + axis] /= length;
  }
}

// As smooth_normals in render.py. The page's meshes are already split along their creases.
function vertexNormals(points, faces) {
  const normals = new Float32Array(points.length), u = [0, 0, 0], v = [0, 0, 0];
  for (let corner = 0; corner < faces.length; corner++) {
    const face = corner - (corner % 3), a = 3 * faces[corner];
    const b = 3 * faces[face + ((corner + 1) % 3)], c = 3 * faces[face + ((corner + 2) % 3)];
    for (let axis = 0; axis < 3; axis++) {
      u[axis] = points[b + axis] - points[a + axis];
      v[axis] = points[c + axis] - points[a + axis];
    }
    const x = u[1] * v[2] - u[2] * v[1], y = u[2] * v[0] - u[0] * v[2], z = u[0] * v[1] - u[1] * v[0];
    const angle = Math.atan2(Math.sqrt(x * x + y * y + z * z), dot(u, v));
    normals[a] += angle * x;
    normals[a + 1] += angle * y;
    normals[a + 2] += angle * z;
  }
  normalise(normals);
  return normals;
}

class Camera {
  constructor() {
    this.reset();
  }

  reset() {
    this.axes = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]; // right, up, towards the reader
    this.centre = [0, 0, 0];
    this.zoom = 1;
  }

  turn(axis, angle) {
    const cos = Math.cos(angle), sin = Math.sin(angle), own = this.axes[axis], toward = this.axes[2];
    this.axes[axis] = own.map((value, k) => cos * value + sin * toward[k]);
    this.axes[2] = toward.map((value, k) => cos * value - sin * own[k]);
  }

  pan(axis, length) {
    this.centre = this.centre.map((value, k) => value - (length / this.zoom) * this.axes[axis][k]);
  }

  // Into pixels, with z rising towards the reader.
  project(points, width, height) {
    const scale = (this.zoom * Math.min(width, height)) / 2, screen = new Float32Array(points.length);
    this.axes.forEach(([x, y, z], axis) => {
      const factor = axis === 1 ? -scale : scale;
      const origin = [width / 2, height / 2, 0][axis] - factor * dot([x, y, z], this.centre);
      for (let at = 0; at < points.length; at += 3) {
        screen[at + axis] = origin + factor * (x * points[at] + y * points[at + 1] + z * points[at + 2]);
      }
    });
    return screen;
  }

  shade(normals) {
    const [x, y, z] = [0, 1, 2].map((k) => dot(LIGHT, this.axes.map((axis) => axis[k])));
    const light = new Float32Array(normals.length / 3);
    for (let n = 0; n < light.length; n++) {
      const facing = x * normals[3 * n] + y * normals[3 * n + 1] + z * normals[3 * n + 2];
      light[n] = Math.min(1, 0.45 + 0.58 * Math.abs(facing));
    }
    return light;
  }
}

class Frame {
  constructor(width, height) {
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer).fill(WHITE);
    this.depths = new Float32Array(width * height).fill(-Infinity);
    this.lights = new Float32Array(width * height);
    this.readings = new Float32Array(width * height).fill(NaN); // the value that each pixel shows
  }

  drawPoints(screen, { colors, values }, light, radius) {
    const { pixels, depths, lights, readings, image: { width, height } } = this;
    for (let n = 0; n < light.length; n++) {
      const at = 3 * n, x = screen[at], y = screen[at + 1], z = screen[at + 2], lit = light[n];
      const color = 255 << 24 | lit * colors[at + 2] << 16 | lit * colors[at + 1] << 8 | lit * colors[at];
      const left = Math.max(0, Math.round(x - radius)), right = Math.min(width, Math.round(x + radius));
      const top = Math.max(0, Math.round(y - radius)), bottom = Math.min(height, Math.round(y + radius));
      for (let row = top; row < bottom; row++) {
        for (let pixel = row * width + left; pixel < row * width + right; pixel++) {
          if (z <= depths[pixel]) continue;
          depths[pixel] = z;
          pixels[pixel] = color;
          lights[pixel] = lit;
          readings[pixel] = values ? values[n] : NaN;
        }
      }
    }
  }

  // Each pixel of what is already drawn takes the colour of the closest point within the radius.
  drawDecal(screen, { colors, values, normals }, radius, toward) {
    const { pixels, depths, lights, readings, image: { width, height } } = this;
    const closest = new Float32Array(pixels.length).fill(radius * radius);
    for (let n = 0; 3 * n < screen.length; n++) {
      const at = 3 * n, x = screen[at], y = screen[at + 1], z = screen[at + 2];
      if (toward[0] * normals[at] + toward[1] * normals[at + 1] + toward[2] * normals[at + 2] < 0) continue;
      const left = Math.max(0, Math.round(x - radius)), right = Math.min(width, Math.round(x + radius));
      const top = Math.max(0, Math.round(y - radius)), bottom = Math.min(height, Math.round(y + radius));
      for (let row = top; row < bottom; row++) {
        for (let column = left; column < right; column++) {
          const pixel = row * width + column;
          const square = (column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2 + (depths[pixel] - z) ** 2;
          if (!(square < closest[pixel])) continue;
          const lit = lights[pixel];
          closest[pixel] = square;
          pixels[pixel] = 255 << 24 | lit * colors[at + 2] << 16 | lit * colors[at + 1] << 8 | lit * colors[at];
          readings[pixel] = values ? values[n] : NaN;
        }
      }
    }
  }

  // Parallel faces are lit alike, so only a line shows the step between them.
  outlineSteps(least) {
    const { depths, image: { data, width } } = this;
    const isStep = (pixel, next) => depths[pixel - next] + depths[pixel + next] - 2 * depths[pixel] > least;
    for (let pixel = width; pixel < depths.length - width; pixel++) {
      if (depths[pixel] === -Infinity || !(isStep(pixel, 1) || isStep(pixel, width))) continue;
      for (let k = 0; k < 3; k++) data[4 * pixel + k] *= 0.5;
    }
  }

  drawFaces(screen, { faces, colors, values }, light) {
    const { pixels, depths, lights, readings, image: { width, height } } = this;
    for (let face = 0; face < faces.length; face += 3) {
      const a = 3 * faces[face], b = 3 * faces[face + 1], c = 3 * faces[face + 2];
      const ax = screen[a], ay = screen[a + 1];
      const bx = screen[b] - ax, by = screen[b + 1] - ay, cx = screen[c] - ax, cy = screen[c + 1] - ay;
      const area = bx * cy - by * cx;
      if (area === 0) continue;
      const left = Math.max(0, Math.round(ax + Math.min(0, bx, cx)));
      const right = Math.min(width, Math.round(ax + Math.max(0, bx, cx)));
      const top = Math.max(0, Math.round(ay + Math.min(0, by, cy)));
      const bottom = Math.min(height, Math.round(ay + Math.max(0, by, cy)));
      for (let row = top; row < bottom; row++) {
        for (let column = left; column < right; column++) {
          const x = column + 0.5 - ax, y = row + 0.5 - ay, pixel = row * width + column;
          const v = (x * cy - y * cx) / area, w = (y * bx - x * by) / area, u = 1 - v - w;
          if (u < 0 || v < 0 || w < 0) continue;
          const z = u * screen[a + 2] + v * screen[b + 2] + w * screen[c + 2];
          if (z <= depths[pixel]) continue;
          const la = u * light[a / 3], lb = v * light[b / 3], lc = w * light[c / 3];
          let color = 255;
          for (let k = 2; k >= 0; k--) {
            color = color << 8 | la * colors[a + k] + lb * colors[b + k] + lc * colors[c + k];
          }
          depths[pixel] = z;
          pixels[pixel] = color;
          lights[pixel] = la + lb + lc;
          readings[pixel] = values ? values[(u > v && u > w ? a : v > w ? b : c) / 3] : NaN;
        }
      }
    }
  }
}

class View {
  constructor(canvas, plot, camera) {
    Object.assign(this, { canvas, plot, camera });
    this.layers = plot.layers.map((layer) => {
      const points = Float32Array.from(unpack(layer.vertices, Int16Array), (v) => v / report.unit);
      const faces = unpack(layer.faces, Uint16Array);
      const normals = faces
        ? vertexNormals(points, faces)
        : Float32Array.from(unpack(layer.normals, Int8Array), (v) => v / 127);
      const colors = unpack(layer.colors, Uint8Array), values = unpack(layer.values, Float32Array);
      const extras = Object.fromEntries(Object.entries(layer.extras).map(([k, v]) => [k, unpack(v, Float32Array)]));
      return { ...layer, points, faces, normals, colors, values, extras, hidden: false };
    });
  }

  draw(density) {
    const { canvas, camera, plot } = this, context = fitCanvas(canvas, density);
    const width = canvas.width, height = canvas.height - Math.round(KEY_HEIGHT * density);
    const unit = (camera.zoom * Math.min(width, height)) / 2, shown = this.layers.filter((layer) => !layer.hidden);
    const frame = this.frame = new Frame(width, height);
    for (const layer of shown) {
      const screen = camera.project(layer.points, width, height), light = camera.shade(layer.normals);
      if (layer.faces) frame.drawFaces(screen, layer, light);
      else if (layer.decal) frame.drawDecal(screen, layer, Math.max(layer.radius * unit, 1), camera.axes[2]);
      else frame.drawPoints(screen, layer, light, Math.min(Math.max(layer.radius * unit, 0.5), 8));
    }
    if (shown.some((layer) => layer.decal) && shown[0].faces) frame.outlineSteps(5);
    context.putImageData(frame.image, 0, 0);
    if (plot.marks) this.drawMarks(context, camera.project(plot.marks.points, width, height), unit, density);
    if (plot.scale) drawScale(context, plot.scale);
    else drawLegend(context, shown.filter((layer) => layer.name));
  }

  drawMarks(context, screen, unit, density) {
    const labels = [];
    this.plot.marks.names.forEach((name, n) => {
      const [x, y, z] = screen.subarray(3 * n, 3 * n + 3);
      const hidden = this.frame.depths[Math.floor(y) * this.canvas.width + Math.floor(x)] > z + 0.04 * unit;
      Object.assign(context, { globalAlpha: hidden ? 0.25 : 1, fillStyle: "#fff", strokeStyle: "#000", lineWidth: 1.2 });
      context.beginPath();
      context.arc(x / density, y / density, 3.5, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
      if (!hidden) labels.push([x / density, y / density, name]);
    });
    Object.assign(context, { globalAlpha: 1, fillStyle: "#000" });
    drawLabels(context, labels);
  }

  valueAt(x, y) {
    const density = this.canvas.width / this.canvas.clientWidth;
    const pixel = Math.floor(y * density) * this.canvas.width + Math.floor(x * density);
    return this.frame?.readings[pixel];
  }
}
