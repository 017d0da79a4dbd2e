// Sets the range of a view's colours, and of its section's histograms, from the controls.

scripts.range = (view, section) => {
  const { low, high } = section.values, { scale } = view.plot, isRange = low < high;
  for (const input of section.all("[name=low], [name=high]")) input.setCustomValidity(isRange ? "" : "no range");
  if (!isRange && view.figure.querySelector("[name=low]")) view.say(`that is no range; it stays ${brief(scale.low)} to ${brief(scale.high)}`);
  if (!isRange || (low === scale.low && high === scale.high)) return;
  Object.assign(scale, { low, high });
  for (const { values, colors } of view.layers) values?.forEach((value, n) => colors.set(colorAt(scale, value), 3 * n));
  for (const { plot, figure } of section.panels.filter((panel) => panel.plot.quantiles !== undefined)) {
    const quantiles = unpack(plot.quantiles, Float32Array), shares = plot.shares.fill(0);
    let outside = 0;
    for (const value of quantiles) {
      const bin = value === high ? shares.length - 1 : Math.floor(((value - low) / (high - low)) * shares.length);
      if (bin in shares) shares[bin] += 100 / quantiles.length;
      else outside += 100 / quantiles.length;
    }
    plot.scale = scale;
    figure.querySelector(".remark").textContent = outside ? report.outside.replace("{}", brief(outside)) : "";
  }
};
