// The relocating heap: the picked frame as a grid, and all frames side by side.

const FULL = 9;
const GRID_WIDTH = 128;

/** How full each cell is at the common scale, from 0 to 1, up to the last block. */
function rescale(map, cellBytes) {
  const merged = cellBytes / map.cellBytes;
  const cells = new Float32Array(Math.ceil(map.cells.length / merged));
  for (let index = 0; index < map.cells.length; index++) {
    const digit = Number(map.cells[index]);
    // A digit between the two ends stands for an eighth of the range.
    const fullness = digit === 0 ? 0 : digit === FULL ? 1 : (digit - 0.5) / (FULL - 1);
    cells[Math.floor(index / merged)] += fullness / merged;
  }
  return cells;
}

/** Gives a function from fullness to red, green and blue. */
function cellColours() {
  const channels = (name) => colour(name).match(/\w\w/g).map((pair) => parseInt(pair, 16));
  const [hole, full] = [channels("hole"), channels("full")];
  const shades = Array.from({ length: 17 }, (_, shade) => hole.map((from, index) => from + ((full[index] - from) * shade) / 16));
  return (fullness) => shades[Math.round(fullness * 16)];
}

function drawGrid(cells, before, length) {
  const { pen, width, height } = surface(byId("map-grid"));
  const [cellWidth, cellHeight] = [width / GRID_WIDTH, height / Math.ceil(length / GRID_WIDTH)];
  const [shade, beyond, filled, gap] = [cellColours(), colour("beyond"), colour("filled"), cellWidth > 4 ? 1 : 0];
  for (let index = 0; index < length; index++) {
    const isNew = before && cells[index] - (before[index] ?? 0) >= 0.5;
    pen.fillStyle = index >= cells.length ? beyond : isNew ? filled : `rgb(${shade(cells[index])})`;
    const [x, y] = [index % GRID_WIDTH, Math.floor(index / GRID_WIDTH)];
    const [left, top] = [Math.round(x * cellWidth), Math.round(y * cellHeight)];
    pen.fillRect(left, top, Math.round((x + 1) * cellWidth) - left - gap, Math.round((y + 1) * cellHeight) - top - gap);
  }
}

function drawHistory(pictures, length) {
  const [image, shade] = [new ImageData(columns, length), cellColours()];
  pictures.forEach((cells, column) => cells.forEach((fullness, index) => {
    const at = 4 * ((length - 1 - index) * columns + column);
    image.data.set(shade(fullness), at);
    image.data[at + 3] = 255;
  }));
  const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: length });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function describeMap(column) {
  const map = data.maps[column];
  const frame = `Frame ${count(firstFrameOf(column))}`;
  if (!map) return `${frame}: no map was taken.`;
  const holes = Math.max(map.top - map.live, 0);
  const unplaced = map.unplaced ? ` The smallest holes, ${bytes(map.unplaced)} in all, are drawn spread evenly.` : "";
  return (
    `${frame}: ${bytes(map.live)} in ${counted(map.blocks, "block")}, and ${bytes(holes)} of holes ` +
    `(${percent(holes, map.top)}) below the last. ${bytes(map.moved)} moved so far.${unplaced}`
  );
}

function showMap() {
  const cellBytes = greatest(data.maps.map((map) => map?.cellBytes ?? 0));
  const pictures = data.maps.map((map) => (map ? rescale(map, cellBytes) : []));
  const length = Math.max(greatest(pictures.map((cells) => cells.length)), 1);
  byId("map-scale").textContent = `A cell is ${bytes(cellBytes)}, from the lowest address at the top left.`;

  painters.push((picked) => {
    byId("map-readout").textContent = describeMap(picked);
    drawGrid(pictures[picked], pictures[picked - 1], length);
  });
  const histories = {};
  chart(byId("map-history"), () => byteScale(length * cellBytes), ({ pen, x, y }) => {
    const history = (histories[colour("full")] ??= drawHistory(pictures, length));
    const top = y(length * cellBytes);
    pen.imageSmoothingQuality = "high";
    pen.drawImage(history, x(0), top, x(columns) - x(0), y(0) - top);
  });
}

