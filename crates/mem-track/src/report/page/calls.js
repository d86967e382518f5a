// Heap calls per frame, and their spikes.

const SPIKE = { times: 3, atLeast: 16, neighbours: 30, listed: 6 };

const median = (numbers) => [...numbers].sort((a, b) => a - b)[(numbers.length - 1) >> 1];

/** Judged against the frames nearby, since a menu and a level differ without either being a spike. */
function findSpikes(means) {
  return data.calls.filter(({ most }, column) => {
    const usual = median(means.slice(Math.max(0, column - SPIKE.neighbours), column + SPIKE.neighbours + 1));
    return most >= usual * SPIKE.times && most >= usual + SPIKE.atLeast;
  });
}

function describeCalls({ frame, most, tag, byTag }) {
  const culprit = data.tags.find(({ id }) => id === tag);
  const blame = most > 0 ? `, ${percent(byTag, most)} from “${tagName(culprit)}”` : "";
  return `Frame ${count(frame)}: ${counted(most, "call")}${blame}`;
}

function showCalls() {
  const means = data.calls.map(({ all }, column) => all / framesIn(column));
  const [most, spikes] = [greatest(data.calls.map((calls) => calls.most)), findSpikes(means)];
  const isMerged = data.framesPerColumn > 1;

  byId("log").checked = most > 64 * Math.max(median(means), 1);
  byId("log").addEventListener("change", paint);
  const scale = () => (byId("log").checked ? logScale(most) : linearScale(most, roundStep(most / 5), count));
  chart(byId("calls-chart"), scale, (plot) => {
    const { pen } = plot;
    pen.fillStyle = colour("tag4");
    data.calls.forEach((calls, column) => plot.span(column, 0, calls.most));
    pen.fillStyle = colour("full");
    means.forEach((mean, column) => plot.span(column, 0, mean));
    pen.fillStyle = colour("bad");
    for (const spike of spikes) {
      const column = columnOf(spike.frame);
      plot.span(column, 0, spike.most);
      pen.fillText("▼", plot.x(column + 0.5), plot.y(spike.most) - 7);
    }
  });
  painters.push((picked) => {
    const among = isMerged ? ` (the busiest of ${counted(framesIn(picked), "frame")})` : "";
    byId("calls-readout").textContent = visible(describeCalls(data.calls[picked]) + among);
  });

  byId("spike-rule").textContent =
    `${SPIKE.times} times the usual count nearby, and ${SPIKE.atLeast} calls more.` +
    (isMerged ? " Cyan is a column's busiest frame, blue its mean." : "");
  for (const spike of [...spikes].sort((a, b) => b.most - a.most).slice(0, SPIKE.listed)) {
    add(byId("spikes"), "button", describeCalls(spike)).addEventListener("click", () => pick(columnOf(spike.frame)));
  }
  headline("Calls, typical frame", count(median(means)));
  headline("Calls, worst frame", count(most));
  headline(isMerged ? "Columns with a spike" : "Spikes", count(spikes.length), spikes.length > 0);
}

