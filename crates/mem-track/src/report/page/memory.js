// Memory over frames: a stacked chart, and a row for each tag.

const TAG_COLOURS = 9;

function showMemory() {
  const charted = data.tags.filter((tag) => tag.peaks).sort((a, b) => b.peak - a.peak);
  const coloured = charted.slice(0, TAG_COLOURS);
  const colourOf = (tag) => (coloured.includes(tag) ? `tag${coloured.indexOf(tag)}` : "rest");
  const totals = data.restPeaks.map((rest, column) => rest + sum(charted.map((tag) => tag.peaks[column])));
  const isBroken = data.restBroken.map((rest, column) => rest || charted.some((tag) => tag.broken?.[column]));

  chart(byId("memory-chart"), () => byteScale(greatest(totals)), (plot) => {
    // From the top down, each layer over the last, so that no seams show.
    const tops = [...totals];
    const layer = (name) => {
      plot.pen.fillStyle = colour(name);
      tops.forEach((top, column) => plot.span(column, 0, top));
    };
    layer("rest");
    for (let layers = coloured.length; layers > 0; layers--) {
      tops.forEach((_, column) => (tops[column] = sum(coloured.slice(0, layers).map((tag) => tag.peaks[column]))));
      layer(`tag${layers - 1}`);
    }
    plot.pen.fillStyle = colour("bad");
    isBroken.forEach((broken, column) => broken && plot.bar(column, 2, 8));
  });
  data.tags.forEach((tag) => showTag(tag, colourOf(tag)));

  const broken = data.tags.filter((tag) => tag.brokenFrames).length;
  const hasBudgets = data.tags.some((tag) => tag.budget !== null);
  headline("Most memory held", bytes(data.mostLive));
  headline("Budgets broken", hasBudgets ? count(broken) : "none set", broken > 0);
}

function showTag(tag, colourName) {
  const row = add(byId("tags"), "tr");
  const heading = Object.assign(add(row, "th"), { scope: "row" });
  add(heading, "span", "", "key").style.background = `var(--${colourName})`;
  add(heading, "span", tagName(tag), "name");
  const [trend, now] = [add(row, "td", "", "trend"), add(row, "td")];
  for (const text of [bytes(tag.peak), bytes(tag.live), data.calls ? count(tag.calls) : "–"]) add(row, "td", text);

  const budget = add(row, "td", tag.budget === null ? "–" : `${bytes(tag.budget)} `);
  if (tag.brokenFrames) {
    const jump = add(budget, "button", `broken in ${counted(tag.brokenFrames, "frame")}`, "bad");
    jump.title = `Go to the first, frame ${count(tag.firstBroken)}`;
    jump.addEventListener("click", () => pick(columnOf(tag.firstBroken)));
  }
  if (!tag.peaks) return;

  const canvas = add(trend, "canvas");
  const most = Math.max(tag.peak, greatest(tag.budgets ?? []), 1);
  painters.push((picked) => (now.textContent = bytes(tag.peaks[picked])));
  let drawnAs;
  painters.push(() => {
    const look = `${canvas.clientWidth} ${devicePixelRatio} ${colour("bad")}`;
    if (drawnAs !== look) drawTrend(canvas, tag, most, colourName);
    drawnAs = look;
  });
}

function drawTrend(canvas, tag, most, colourName) {
  const { pen, width, height } = surface(canvas);
  const plot = plotArea(pen, 0, width, (value) => height - ((height - 1) * value) / most);
  pen.fillStyle = colour(colourName);
  tag.peaks.forEach((peak, column) => plot.span(column, 0, peak));
  pen.fillStyle = colour("bad");
  tag.broken?.forEach((broken, column) => broken && plot.span(column, 0, Math.max(tag.peaks[column], tag.budgets[column])));
  pen.fillStyle = colour("text");
  for (let x = 0; x < width; x += 7) {
    const budget = tag.budgets?.[Math.floor((x / width) * columns)] ?? null;
    if (budget !== null) pen.fillRect(x, Math.floor(plot.y(budget)) - 1, 4, 1);
  }
}

