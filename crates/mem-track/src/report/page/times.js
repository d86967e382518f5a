// Each frame's time, split into its parts, and the page faults inside it.

const SLOWEST_LISTED = 3;

/** From the bottom of a bar up. */
const PARTS = ["ticks", "updates", "upkeep", "sleep"];

const workOf = (times) => times.ticks + times.updates;

function duration(nanoseconds) {
  const power = Math.min(Math.floor(Math.log10(Math.max(nanoseconds, 1)) / 3), 3);
  const scaled = nanoseconds / 1000 ** power;
  const digits = scaled < 10 ? 2 : scaled < 100 ? 1 : 0;
  return nanoseconds === 0 ? "0 ms" : `${Number(scaled.toFixed(digits))} ${["ns", "µs", "ms", "s"][power]}`;
}

/** Where each part of a column's bar ends. Its upkeep is the longest of any of its frames. */
function partTops(times) {
  const [work, whole] = [workOf(times), sum(PARTS.map((part) => times[part]))];
  const awake = work + times.mostUpkeep;
  return { ticks: times.ticks, updates: work, upkeep: awake, sleep: Math.max(awake, whole) };
}

function describeTimes(times, frames) {
  const among = frames > 1 ? `, the slowest of ${count(frames)}` : "";
  const parts = PARTS.map((part) => `${part} ${duration(times[part])}`);
  if (times.faults !== null) parts.push(counted(times.faults, "page fault"));
  const others = [];
  if (times.mostUpkeep > times.upkeep) others.push(`${duration(times.mostUpkeep)} of upkeep`);
  if (times.mostFaults > times.faults) others.push(counted(times.mostFaults, "page fault"));
  const elsewhere = others.length > 0 ? ` The others had up to ${others.join(" and ")}.` : "";
  return `Frame ${count(times.frame)}${among}: ${parts.join(", ")}.${elsewhere}`;
}

function showTimes() {
  const timed = data.times.filter((times) => times);
  const tops = data.times.map((times) => times && partTops(times));
  const shownParts = () => (byId("sleep").checked ? PARTS : PARTS.slice(0, -1));
  const scale = () => {
    const most = greatest(tops.map((top) => top?.[shownParts().at(-1)] ?? 0));
    return linearScale(most, roundStep(most / 5), duration);
  };
  byId("sleep").addEventListener("change", paint);
  chart(byId("times-chart"), scale, (plot) => {
    // From the top down, so that a column which shares its pixel with a spike does not hide it.
    for (const part of [...shownParts()].reverse()) {
      plot.pen.fillStyle = colour(part);
      tops.forEach((top, column) => top && plot.span(column, 0, top[part]));
    }
  });
  painters.push((picked) => {
    const times = data.times[picked];
    const untimed = `Frame ${count(firstFrameOf(picked))} was not timed.`;
    byId("times-readout").textContent = times ? describeTimes(times, framesIn(picked)) : untimed;
  });

  const slowest = [...timed].sort((a, b) => workOf(b) - workOf(a)).slice(0, SLOWEST_LISTED);
  for (const times of slowest) {
    const label = `Frame ${count(times.frame)}: ${duration(workOf(times))} of ticks and updates`;
    add(byId("slowest"), "button", label).addEventListener("click", () => pick(columnOf(times.frame)));
  }
  headline("Work, worst frame", duration(workOf(slowest[0])));
  if (timed.some((times) => times.faults !== null)) showFaults(timed);
  else byId("faults").replaceChildren(add(byId("faults"), "p", "Page faults were not counted.", "hint"));
}

function showFaults(timed) {
  const most = greatest(timed.map((times) => times.mostFaults));
  chart(byId("faults-chart"), () => logScale(most), (plot) => {
    plot.pen.fillStyle = colour("faults");
    data.times.forEach((times, column) => times && plot.span(column, 0, times.mostFaults));
  });
  headline("Page faults", count(sum(timed.map((times) => times.allFaults))));
}

