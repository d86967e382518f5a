// Puts the page together, and drives it from one slider.

const PLAY_INTERVAL_MS = 40;
const UNTRACKED = "Tracked is not this program's global allocator";

function showControls() {
  const [slider, button] = [byId("frame"), byId("play")];
  slider.max = columns - 1;
  slider.addEventListener("input", paint);
  painters.push((picked) => {
    const [first, frames] = [firstFrameOf(picked), framesIn(picked)];
    const label = frames > 1 ? `Frames ${count(first)}–${count(first + frames - 1)}` : `Frame ${count(first)}`;
    byId("frame-label").textContent = label;
    slider.setAttribute("aria-valuetext", label);
  });

  let timer = null;
  const isAtEnd = () => Number(slider.value) === columns - 1;
  const toggle = () => {
    timer = timer === null ? setInterval(advance, PLAY_INTERVAL_MS) : (clearInterval(timer) ?? null);
    button.textContent = timer === null ? "Play" : "Pause";
  };
  const advance = () => (isAtEnd() ? toggle() : pick(Number(slider.value) + 1));
  button.addEventListener("click", () => {
    if (timer === null && isAtEnd()) pick(0);
    toggle();
  });
  addEventListener("resize", paint);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
}

function showFrames() {
  showControls();
  if (data.times) showTimes();
  else missing("times", "No frame was timed: the report was given neither an engine nor the frames' times.");
  showMemory();
  if (data.calls) showCalls();
  if (data.maps) showMap();
  else missing("map", "There is no map: no relocating heap was given to the report, or nothing was allocated in it.");
  // A link that ends in #frame=N opens at that frame.
  const linked = /^#frame=(\d+)$/.exec(location.hash);
  pick(linked ? columnOf(Number(linked[1])) : columns - 1);
}

document.title = `${visible(data.title)}: memory report`;
byId("title").textContent = visible(data.title);
data.notes.forEach((note) => add(byId("notes"), "p", note));
if (data.framesPerColumn > 1) {
  add(byId("notes"), "p", `Each column of a chart stands for ${count(data.framesPerColumn)} frames, and shows the worst of them. The map shows the first.`);
}
headline("Frames", count(data.frames));
showFindings();
if (data.stacks) showStacks();
else missing("stacks", `There are no call sites: ${data.lifetimes ? "a trace has none" : UNTRACKED}.`);
if (data.sums.length > 0) showSums();
else byId("sums").hidden = true;

if (data.lifetimes) {
  showLifetimes();
} else {
  const advice = "Wrap the allocator in engine_facade::Tracked to see everything.";
  const absent = "call sites, heap calls per frame, and sizes and lifetimes, are missing, and memory by tag has only what Mem, Tagged and Keel's own allocators hold";
  add(byId("notes"), "p", `${UNTRACKED}. So ${absent}. ${advice}`, "missing");
  ["calls", "lifetimes"].forEach((section) => missing(section, `Missing: ${UNTRACKED}, so no heap call was seen.`));
}
if (columns > 0) {
  showFrames();
} else {
  byId("controls").hidden = true;
  ["times", "memory", "map", "calls"].forEach((section) => missing(section, "No frame had ended when this was written."));
}
