// Layers into pixels, on the CPU: it needs no WebGL, and a page may hold any number of views.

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

const packed = (colors, at, lit) => 255 << 24 | lit * colors[at + 2] << 16 | lit * colors[at + 1] << 8 | lit * colors[at];

// Each pixel also knows what it shows: a layer's number, from 1, and one of its vertices.
class Frame {
  constructor(width, height) {
    Object.assign(this, { width, height, image: new ImageData(width, height) });
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.depths = new Float32Array(width * height).fill(-Infinity);
    this.lights = new Float32Array(width * height);
    this.layers = new Uint16Array(width * height);
    this.vertices = new Uint16Array(width * height);
  }

  pixelAt(x, y) {
    const inside = x >= 0 && y >= 0 && x < this.width && y < this.height;
    return inside ? Math.floor(y) * this.width + Math.floor(x) : -1;
  }

  drawPoints(screen, { number }, colors, light, radius) {
    const { pixels, depths, lights, layers, vertices, width, height } = this;
    for (let n = 0; n < light.length; n++) {
      const at = 3 * n, x = screen[at], y = screen[at + 1], z = screen[at + 2], color = packed(colors, at, light[n]);
      const left = Math.max(0, Math.round(x - radius)), right = Math.min(width, Math.round(x + radius));
      const top = Math.max(0, Math.round(y - radius)), bottom = Math.min(height, Math.round(y + radius));
      for (let row = top; row < bottom; row++) {
        for (let pixel = row * width + left; pixel < row * width + right; pixel++) {
          if (z <= depths[pixel]) continue;
          depths[pixel] = z;
          pixels[pixel] = color;
          lights[pixel] = light[n];
          layers[pixel] = number;
          vertices[pixel] = n;
        }
      }
    }
  }

  // Each pixel of what is already drawn takes the colour of the closest point within the radius.
  drawDecal(screen, { number, normals }, colors, radius, toward) {
    const { pixels, depths, lights, layers, vertices, width, height } = this;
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
          closest[pixel] = square;
          pixels[pixel] = packed(colors, at, lights[pixel]);
          layers[pixel] = number;
          vertices[pixel] = n;
        }
      }
    }
  }

  // Parallel faces are lit alike, so only a line shows the step between them.
  outlineSteps(least) {
    const { depths, width, image: { data } } = this;
    const isStep = (pixel, next) => depths[pixel - next] + depths[pixel + next] - 2 * depths[pixel] > least;
    for (let pixel = width; pixel < depths.length - width; pixel++) {
      if (depths[pixel] === -Infinity || !(isStep(pixel, 1) || isStep(pixel, width))) continue;
      for (let k = 0; k < 3; k++) data[4 * pixel + k] *= 0.5;
    }
  }

  drawFaces(screen, { number, faces }, colors, light) {
    const { pixels, depths, lights, layers, vertices, width, height } = this;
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
          if (Math.min(u, v, w) < -1e-5) continue; // rounding would leave cracks between faces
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
          layers[pixel] = number;
          vertices[pixel] = (u > v && u > w ? a : v > w ? b : c) / 3;
        }
      }
    }
  }
}
