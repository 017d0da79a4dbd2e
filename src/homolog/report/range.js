// Sets the range of a view's colours, and of its section's histograms, from the controls.

scripts.range = (view, { low, high }, panels) => {
  if (!(low < high) || (low === view.plot.scale.low && high === view.plot.scale.high)) return;
  const scale = Object.assign(view.plot.scale, { low, high });
  for (const { values, colors } of view.layers) {
    values?.forEach((value, n) => colors.set(colorAt(scale, value), 3 * n));
  }
  for (const { plot, canvas } of panels.filter((panel) => panel.plot.quantiles !== undefined)) {
    const quantiles = unpack(plot.quantiles, Float32Array), shares = plot.shares.fill(0);
    let beyond = 0;
    for (const value of quantiles) {
      const bin = Math.floor(((value - low) / (high - low)) * shares.length);
      if (bin >= 0 && bin < shares.length) shares[bin] += 100 / quantiles.length;
      else beyond += 100 / quantiles.length;
    }
    plot.scale = scale;
    const title = plot.title.split(" (")[0] + (beyond ? ` (${brief(beyond)}% beyond)` : "");
    canvas.closest("figure").querySelector("figcaption").firstChild.textContent = title;
  }
};
