// Runs before the report's own script, uses the page as a reader would, and leaves what it saw in
// place of the page, one finding a line.

const seen = [];
const note = (what, text) => seen.push(`${what} ${encodeURIComponent(text)}`);
addEventListener("error", (event) => event.message && note("fault", `error: ${event.message}`));
addEventListener("unhandledrejection", (event) => note("fault", `rejection: ${event.reason}`));
addEventListener("securitypolicyviolation", (event) => note("fault", `request: ${event.effectiveDirective}`));

/** The parts of a frame whose colours are on the canvas. */
function coloursOf(canvas) {
  if (canvas.clientWidth === 0) return "hidden";
  const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  const swatch = document.createElement("canvas").getContext("2d");
  const isDrawn = (part) => {
    swatch.fillStyle = getComputedStyle(document.querySelector(`.key.${part}`)).backgroundColor;
    swatch.fillRect(0, 0, 1, 1);
    return pixels.includes(new Uint32Array(swatch.getImageData(0, 0, 1, 1).data.buffer)[0]);
  };
  return ["ticks", "updates", "upkeep", "sleep", "faults"].filter(isDrawn).join(" ");
}

async function probe() {
  const one = (selector) => document.querySelector(selector);
  const noteAll = (what, selector) => document.querySelectorAll(selector).forEach((found) => note(what, found.textContent));
  const wait = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
  noteAll("name", "h1, #notes p, #tags .name");
  noteAll("missing", "section .missing");
  noteAll("finding", "#findings li");
  noteAll("sum", "#sums-table tbody tr");
  if (one("#from").length > 30) {
    const joined = (selector, text) => Array.from(document.querySelectorAll(selector), text).join("|");
    for (const choices of [{}, { measure: "grown" }, { from: 30, to: 20 }]) {
      Object.entries(choices).forEach(([id, value]) => (one(`#${id}`).value = value));
      one("#to").dispatchEvent(new Event("change"));
      note("flame", joined("#flame button", (bar) => bar.title));
    }
    one("#flame button:nth-child(2)").click();
    note("flame", one("#flame-readout").textContent);
    note("line", joined("#lines tr:first-child > *", (cell) => cell.textContent));
  }
  noteAll("lifetimes", "#lifetimes-readout");
  for (const button of document.querySelectorAll("#slowest button, #tags button, #spikes button")) {
    button.click();
    note("jump", `${button.textContent} > ${one("#frame-label").textContent}`);
    if (button.matches("#slowest :first-child")) noteAll("times", "#times-readout");
  }
  noteAll("headline", "#headlines div");
  for (const _ of ["with sleep", "without"]) {
    document.querySelectorAll("#times-chart, #faults-chart").forEach((canvas) => note("colours", coloursOf(canvas)));
    one("#sleep").click();
  }

  const slider = one("#frame");
  for (const column of [slider.max, 0]) {
    slider.value = column;
    slider.dispatchEvent(new Event("input"));
    note("map", one("#map-readout").textContent);
    note("times", one("#times-readout").textContent);
    note("pixels", one("#map-grid").toDataURL());
  }
  if (!one("#controls").hidden) one("#play").click();
  await wait(150);
  note("played", slider.value);
  performance.getEntriesByType("resource").forEach(({ name }) => note("fault", `request: ${name}`));
}

addEventListener("load", async () => {
  await probe().catch((error) => note("fault", `probe: ${error}`));
  document.documentElement.textContent = `\n${seen.join("\n")}\nfinished yes\n`;
});
