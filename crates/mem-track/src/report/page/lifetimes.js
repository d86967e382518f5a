// Blocks by size and by lifetime, as a shaded table.

function showLifetimes() {
  const { limits, counts } = data.lifetimes;
  const all = sum(counts.flat());
  if (all === 0) return missing("lifetimes", "No block was allocated while the report was collected.");

  const spans = limits.slice(2).map((limit, index) => `${count(limits[index + 1] + 1)}–${count(limit)}`);
  const lives = ["Same frame", "Next frame", ...spans, "Later", "Still live"];
  const head = add(add(byId("lives"), "thead"), "tr");
  for (const text of ["Size", "Blocks", "", ...lives]) add(head, "th", text);

  const body = add(byId("lives"), "tbody");
  const [fullestRow, fullestCell] = [greatest(counts.map(sum)), greatest(counts.flat())];
  counts.forEach((cells, size) => {
    if (sum(cells) === 0) return;
    const row = add(body, "tr");
    const isLast = size === counts.length - 1;
    add(row, "th", isLast ? `over ${bytes(8 * 2 ** size)}` : `up to ${bytes(16 * 2 ** size)}`).scope = "row";
    add(row, "td", count(sum(cells)));
    add(add(row, "td", "", "trend"), "div", "", "bar").style.width = `${(100 * sum(cells)) / fullestRow}%`;
    for (const blocks of cells) {
      const shade = 45 * Math.sqrt(blocks / fullestCell);
      add(row, "td", blocks ? count(blocks) : "").style.background = `color-mix(in srgb, var(--full) ${shade.toFixed(1)}%, transparent)`;
    }
  });

  const byLife = lives.map((_, life) => sum(counts.map((cells) => cells[life])));
  const total = add(add(byId("lives"), "tfoot"), "tr");
  add(total, "th", "All").scope = "row";
  for (const text of [count(all), "", ...byLife.map((blocks) => percent(blocks, all))]) add(total, "td", text);
  byId("lifetimes-readout").textContent =
    `Of ${counted(all, "block")}, ${percent(byLife[0], all)} were freed in the frame that allocated them, ` +
    `and ${percent(byLife[1], all)} in the next.`;
}

