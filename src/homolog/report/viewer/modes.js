// Moves a mean shape along its components. Each slider is named after an extra array of the layer.

scripts.modes = ({ layers: [layer] }, { values }) => {
  layer.mean ??= layer.points.slice();
  layer.points.set(layer.mean);
  for (const [name, offsets] of Object.entries(layer.extras)) {
    for (let at = 0; at < offsets.length; at++) layer.points[at] += values[name] * offsets[at];
  }
  if (layer.faces) layer.normals = vertexNormals(layer.points, layer.faces);
};
