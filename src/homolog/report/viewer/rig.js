// Paints the chosen joint's weights, and bends the skin for a test pose. The marks are the joints,
// with parents before their children; each link goes from a parent to a child.

const INFLUENCES = 4;
const BEND_ONE = 1.2, BEND_ALL = 0.25; // radians at the slider's end: for a chosen joint, and for every joint

// The rotation about the z axis through a point, as [cos, sin, x, y], followed by another such motion.
function bent([x, y], angle, [outerCos, outerSin, outerX, outerY]) {
  const cos = Math.cos(angle), sin = Math.sin(angle), shift = [x - cos * x + sin * y, y - sin * x - cos * y];
  return [
    outerCos * cos - outerSin * sin, outerSin * cos + outerCos * sin,
    outerCos * shift[0] - outerSin * shift[1] + outerX, outerSin * shift[0] + outerCos * shift[1] + outerY,
  ];
}

const carried = ([cos, sin, shiftX, shiftY], x, y) => [cos * x - sin * y + shiftX, sin * x + cos * y + shiftY];

scripts.rig = ({ layers: [layer], marks, plot }, { chosen, values }) => {
  const { joints, weights } = layer.extras, picked = marks.points.findIndex(({ key }) => key === chosen);
  layer.rest ??= { points: layer.points.slice(), colors: layer.colors.slice(), joints: marks.points.map(({ point }) => point) };
  const { rest } = layer, parents = new Map(marks.links.map(({ ends: [parent, child] }) => [child, parent])), motions = [];
  rest.joints.forEach((point, n) => {
    const angle = picked < 0 ? BEND_ALL * parents.has(n) * Math.sign(point[0]) : BEND_ONE * (n === picked);
    motions[n] = bent(point, angle * values.pose, motions[parents.get(n)] ?? [1, 0, 0, 0]);
    marks.points[n].point = [...carried(motions[n], ...point), point[2]];
  });
  const count = rest.points.length / 3, shares = new Float32Array(count);
  layer.points.set(rest.points);
  for (let at = 0; at < INFLUENCES * count; at++) {
    const n = Math.floor(at / INFLUENCES), [x, y] = [rest.points[3 * n], rest.points[3 * n + 1]];
    const [movedX, movedY] = carried(motions[joints[at]], x, y);
    layer.points[3 * n] += weights[at] * (movedX - x);
    layer.points[3 * n + 1] += weights[at] * (movedY - y);
    if (joints[at] === picked) shares[n] += weights[at];
  }
  if (layer.faces) layer.normals = vertexNormals(layer.points, layer.faces);
  plot.weightScale ??= plot.scale;
  plot.scale = picked < 0 ? undefined : plot.weightScale;
  plot.quantity = `weight of ${marks.points[picked]?.name}`;
  layer.values = picked < 0 ? undefined : shares;
  layer.colors.set(rest.colors);
  layer.values?.forEach((value, n) => layer.colors.set(colorAt(plot.scale, value), 3 * n));
};
