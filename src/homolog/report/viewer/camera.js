// Where a view is seen from. The shapes lie within about the unit ball.

const LIGHT = [-0.28, 0.4, 0.87];
const ZOOM_LIMITS = [0.3, 60];

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unitOf = (vector) => Array.from(vector, (value) => value / (Math.hypot(...vector) || 1));
const rowOf = (array, n) => Array.from(array.slice(3 * n, 3 * n + 3));

class Camera {
  constructor(start) {
    this.start = start ?? [[1, 0, 0], [0, 1, 0], [0, 0, 1]]; // right, up, towards the reader
    this.reset();
  }

  reset() {
    this.axes = [...this.start];
    this.centre = [0, 0, 0];
    this.zoom = 1;
  }

  turn(axis, angle) {
    const cos = Math.cos(angle), sin = Math.sin(angle), own = this.axes[axis], toward = this.axes[2];
    this.axes[axis] = own.map((value, k) => cos * value + sin * toward[k]);
    this.axes[2] = toward.map((value, k) => cos * value - sin * own[k]);
  }

  // Look from this direction, with the present up kept as far as it can be.
  face(toward) {
    const right = cross(this.axes[1], toward);
    const across = unitOf(Math.hypot(...right) > 0.1 ? right : cross(toward, cross(this.axes[0], toward)));
    this.axes = [across, cross(toward, across), toward];
  }

  // Lengths from here on are in halves of the view's shorter side.
  pan(axis, length) {
    this.centre = this.centre.map((value, k) => value - (length / this.zoom) * this.axes[axis][k]);
  }

  // The place `about` stays where it is.
  magnify(factor, about = [0, 0]) {
    about.forEach((length, axis) => this.pan(axis, -length));
    this.zoom = Math.min(Math.max(this.zoom * factor, ZOOM_LIMITS[0]), ZOOM_LIMITS[1]);
    about.forEach((length, axis) => this.pan(axis, length));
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
