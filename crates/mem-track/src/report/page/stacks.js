// Call sites between two moments that the reader chooses: a flame graph, and a table of lines.

const LINES_LISTED = 8;
const FLAME = { rowHeight: 20, leastShare: 0.004, deepest: 8 };
const UNNAMED = ["(other or unknown stacks)", ""];

/** What each way to draw the graph takes from a site's figures, and how it writes that. */
const MEASURES = {
  after: { of: (site) => site.after, label: bytes },
  grown: { of: (site) => site.after - site.before, label: bytes },
  allocations: { of: (site) => site.allocations, label: (number) => counted(number, "allocation") },
  bytes: { of: (site) => site.bytes, label: bytes },
};

function momentName(frames) {
  if (frames === null) return "When this was written";
  return frames === 0 ? "When the report began" : `Frame ${count(data.firstFrame + frames - 1)}`;
}

/** Each site's live bytes at both moments, and what it allocated between them. */
function sitesBetween(from, to) {
  return data.stacks.sites.map(({ tag, stack, changes }) => {
    const site = { tag, stack, before: 0, after: 0, allocations: 0, bytes: 0 };
    for (const [moment, live, allocations, size] of changes) {
      if (moment <= from) site.before += live;
      if (moment <= to) site.after += live;
      if (from < moment && moment <= to) [site.allocations, site.bytes] = [site.allocations + allocations, site.bytes + size];
    }
    return site;
  });
}

const lineOf = (number) => data.stacks.lines[number] ?? UNNAMED;
const lineName = (number) => lineOf(number).filter((part) => part).join("  ") || "(no name)";

/** A function's last two names, closures aside, and the file's, which is what fits in a bar. */
function shortName(number) {
  const [name, place] = lineOf(number);
  return `${name.split("::").filter((part) => !part.startsWith("{")).slice(-2).join("::")}  ${place.split("/").at(-1)}`.trim() || "(no name)";
}

/** Merges stacks that begin alike. A node's key is the number of its line. */
function flameTree(sites, measure, isFromMain) {
  const root = { key: null, size: 0, children: new Map(), parent: null };
  for (const site of sites.filter((site) => measure.of(site) > 0)) {
    const stack = site.stack.length === 0 ? [-1] : isFromMain ? [...site.stack].reverse() : site.stack;
    let node = root;
    root.size += measure.of(site);
    for (const key of stack) {
      if (!node.children.has(key)) node.children.set(key, { key, size: 0, children: new Map(), parent: node });
      node = node.children.get(key);
      node.size += measure.of(site);
    }
  }
  return root;
}

/** Draws `focus` at full width, its callers' bars above it, and what is wide enough to see below it. */
function drawFlame(root, focus, measure, deepest) {
  const [graph, readout] = [byId("flame"), byId("flame-readout")];
  const name = (node, long) => (node === root ? "All" : long ? lineName(node.key) : shortName(node.key));
  const describe = (node) => visible(`${name(node, true)}: ${measure.label(node.size)}, ${percent(node.size, root.size)}`);
  let rows = 0;
  const bar = (node, row, left, width, hue) => {
    const button = add(graph, "button", `${name(node, false)}  ${measure.label(node.size)}`);
    Object.assign(button.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${row * FLAME.rowHeight}px` });
    button.style.setProperty("--hue", `var(--${hue})`);
    button.title = describe(node);
    for (const event of ["pointerenter", "focus"]) button.addEventListener(event, () => (readout.textContent = describe(node)));
    button.addEventListener("click", () => drawFlame(root, node, measure, deepest));
    rows = Math.max(rows, row + 1);
  };
  const below = (node, row, left, hue, depth) => {
    const children = [...node.children.values()].sort((a, b) => b.size - a.size);
    children.forEach((child, rank) => {
      const [width, own] = [child.size / focus.size, children.length > 1 || !hue ? `tag${(rank + depth) % TAG_COLOURS}` : hue];
      if (width < FLAME.leastShare || depth >= deepest) return;
      bar(child, row, left, width, own);
      below(child, row + 1, left, own, depth + 1);
      left += width;
    });
  };

  const hadFocus = graph.contains(document.activeElement);
  graph.replaceChildren();
  const above = [];
  for (let node = focus; node; node = node.parent) above.unshift(node);
  if (root.size > 0) above.forEach((node, row) => bar(node, row, 0, 1, "rest"));
  if (hadFocus) graph.lastChild?.focus();
  below(focus, above.length, 0, null, 0);
  graph.style.height = `${rows * FLAME.rowHeight}px`;
  readout.textContent = root.size > 0 ? describe(focus) : "No sampled block counts here between these two.";
}

function compareLines(sites, frames) {
  const lines = new Map();
  for (const site of sites) {
    const key = JSON.stringify([site.stack[0] ?? -1, site.tag]);
    const line = lines.get(key) ?? { line: site.stack[0] ?? -1, tag: site.tag, before: 0, after: 0, allocations: 0, bytes: 0 };
    ["before", "after", "allocations", "bytes"].forEach((figure) => (line[figure] += site[figure]));
    lines.set(key, line);
  }
  const measure = byId("measure").value;
  const weight = (line) => Math.abs(MEASURES[measure].of(line));
  const listed = [...lines.values()].filter((line) => line.before || line.after || line.allocations);
  listed.sort((a, b) => weight(b) - weight(a) || b.allocations - a.allocations);
  const each = (total) => total / (frames || 1);
  document.querySelectorAll("#compare .each").forEach((words) => (words.hidden = frames === 0));
  byId("lines").replaceChildren();
  for (const { line, tag, before, after, allocations, bytes: size } of listed.slice(0, LINES_LISTED)) {
    const row = add(byId("lines"), "tr");
    const heading = Object.assign(add(row, "th"), { scope: "row" });
    const [name, place] = lineOf(line);
    add(heading, "span", place || name || "(no name)", "name");
    add(heading, "span", [place && name, tag !== null && `“${tag}”`].filter((part) => part).map((part) => `  ${part}`).join(""), "name hint");
    const calls = each(allocations) < 10 ? String(Number(each(allocations).toFixed(2))) : count(each(allocations));
    for (const text of [bytes(before), bytes(after)]) add(row, "td", text);
    add(row, "td", after === before ? "–" : signedBytes(after - before, "+"), after > before ? "bad" : "");
    for (const text of allocations ? [calls, bytes(each(size))] : ["–", "–"]) add(row, "td", text);
  }
}

function showStacks() {
  const { moments } = data.stacks;
  for (const choice of [byId("from"), byId("to")]) moments.forEach((frames, at) => (add(choice, "option", momentName(frames)).value = at));
  // From the end of loading to the last frame, as the findings are.
  const last = data.frames > 0 ? moments.length - 2 : moments.length - 1;
  const loaded = moments.findIndex((frames) => frames > data.frames / 10);
  [byId("from").value, byId("to").value] = [0 < loaded && loaded < last ? loaded : 0, last];

  const draw = () => {
    const [from, to] = [byId("from"), byId("to")].map((choice) => Number(choice.value)).sort((a, b) => a - b);
    const [sites, measure, isFromMain] = [sitesBetween(from, to), MEASURES[byId("measure").value], byId("from-main").checked];
    const root = flameTree(sites, measure, isFromMain);
    drawFlame(root, root, measure, isFromMain ? Infinity : FLAME.deepest);
    [byId("before").textContent, byId("after").textContent] = [from, to].map((at) => momentName(moments[at]));
    compareLines(sites, (moments[to] ?? data.frames) - (moments[from] ?? data.frames));
  };
  ["from", "to", "measure", "from-main"].forEach((id) => byId(id).addEventListener("change", draw));
  draw();
}

