// What the panels share: the data, wording, and a chart over frames.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const columns = data.restPeaks.length;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

/** Functions that draw something, given the picked column. */
const painters = [];

function pick(column) {
  byId("frame").value = column;
  paint();
}

function paint() {
  const column = Number(byId("frame").value);
  painters.forEach((painter) => painter(column));
}

/** The only way that names reach the page, so none is ever parsed as markup. */
function add(parent, kind, text = "", className = "") {
  const element = Object.assign(document.createElement(kind), { className });
  element.textContent = visible(text);
  return parent.appendChild(element);
}

/** Spells out the characters that would be unseen, break the line or reverse it. */
function visible(text) {
  const spell = (unseen) => `\\u{${unseen.codePointAt(0).toString(16)}}`;
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, spell);
}

function headline(label, value, isBad = false) {
  const card = add(byId("headlines"), "div");
  add(card, "dt", label);
  add(card, "dd", value, isBad ? "bad" : "");
}

function missing(section, why) {
  byId(section).querySelector(".panel").hidden = true;
  add(byId(section), "p", why, "missing");
}

const numberFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const count = (number) => numberFormat.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const tagName = (tag) => tag.name || "(empty name)";

function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  return share > 0 && share < 1 ? "<1%" : `${Math.round(share)}%`;
}

function bytes(number) {
  const power = Math.floor(Math.log2(Math.max(number, 1)) / 10);
  const scaled = number / 1024 ** power;
  const unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", "ZiB"][power];
  return `${Number(scaled.toFixed(scaled < 10 ? 2 : scaled < 100 ? 1 : 0))} ${unit}`;
}

const signedBytes = (number, plus) => `${number < 0 ? "−" : plus}${bytes(Math.abs(number))}`;

const firstFrameOf = (column) => data.firstFrame + column * data.framesPerColumn;
const framesIn = (column) => Math.min(data.framesPerColumn, data.frames - column * data.framesPerColumn);
const columnOf = (frame) => Math.floor((frame - data.firstFrame) / data.framesPerColumn);
const rootStyle = getComputedStyle(document.documentElement);
const colour = (name) => rootStyle.getPropertyValue(`--${name}`).trim();

/** Clears a canvas, and matches its pixels to the screen's. */
function surface(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height };
}

/** The least of 1, 2, 5, 10, 20 and so on that is at least `least`. */
function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((step) => step * decade).find((step) => step >= least);
}

function linearScale(most, step, label) {
  const ticks = Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
  return { ticks, label, share: (value) => value / (most || 1) };
}

function logScale(most) {
  const decades = Math.floor(Math.log10(Math.max(most, 1))) + 1;
  const ticks = Array.from({ length: decades }, (_, power) => 10 ** power);
  return { ticks, label: count, share: (value) => Math.log1p(value) / Math.log1p(most || 1) };
}

const byteScale = (most) => linearScale(most, 2 ** Math.ceil(Math.log2(Math.max(most / 5, 1))), bytes);

/** Columns across `left..right`. Each is at least a pixel wide, so that no spike is lost. */
function plotArea(pen, left, right, y) {
  const x = (column) => Math.round(left + ((right - left) * column) / columns);
  const bar = (column, top, height) => pen.fillRect(x(column), top, Math.max(1, x(column + 1) - x(column)), height);
  return { pen, x, y, bar, span: (column, low, high) => bar(column, y(high), y(low) - y(high)) };
}

/** A chart over frames, with axes and the picked column. `draw` fills in the plot. */
function chart(canvas, makeScale, draw) {
  const [left, rightMargin, top, bottomMargin] = [72, 8, 14, 20];
  painters.push((picked) => {
    const { pen, width, height } = surface(canvas);
    const [right, bottom, scale] = [width - rightMargin, height - bottomMargin, makeScale()];
    const plot = plotArea(pen, left, right, (value) => bottom - (bottom - top) * scale.share(value));
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    for (const tick of scale.ticks) {
      pen.fillStyle = colour("line");
      pen.fillRect(left, Math.round(plot.y(tick)), right - left, 1);
      pen.fillStyle = colour("faint");
      pen.fillText(scale.label(tick), left - 6, plot.y(tick));
    }
    pen.fillText("frame", left - 6, bottom + 13);
    pen.textAlign = "center";
    const step = roundStep((data.frames * 90) / Math.max(right - left, 90));
    for (let frame = Math.ceil(data.firstFrame / step) * step; frame < data.firstFrame + data.frames; frame += step) {
      const at = plot.x((frame - data.firstFrame + 0.5) / data.framesPerColumn);
      if (at > left + 20 && at < width - 24) pen.fillText(count(frame), at, bottom + 13);
    }
    draw(plot);
    pen.fillStyle = colour("text");
    pen.fillRect(plot.x(picked + 0.5), top, 1, bottom - top + 4);
  });

  const follow = (event) => {
    const share = (event.offsetX - left) / (canvas.clientWidth - left - rightMargin);
    if (event.buttons === 1) pick(Math.floor(share * columns));
  };
  canvas.addEventListener("pointerdown", follow);
  canvas.addEventListener("pointermove", follow);
}

