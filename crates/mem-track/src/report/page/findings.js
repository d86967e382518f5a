// The sentences that the page opens with, and the table that adds up to the resident size.

const TAGS_SUMMED = 12;

function showFrame(frame) {
  pick(columnOf(frame));
  byId("memory").scrollIntoView({ block: "center" });
}

function showFindings() {
  for (const { kind, text, frame } of data.findings) {
    const item = add(byId("findings"), "li");
    add(item, "strong", kind, kind.toLowerCase());
    const sentence = add(item, "span", `${text} `, "name");
    if (frame !== null) add(sentence, "button", `Frame ${count(frame)}`).addEventListener("click", () => showFrame(frame));
  }
  if (data.findings.length > 0 || data.frames === 0) return;
  const churn = data.calls ? ", nothing allocates in each frame," : "";
  add(byId("findings"), "li", `Nothing was seen to keep growing${churn} and no budget is near.`);
}

function showSums() {
  const tables = data.sums;
  const head = add(add(byId("sums-table"), "thead"), "tr");
  add(head, "th", "");
  for (const { frame } of tables) {
    add(head, "th", frame === null ? "When this was written" : `Frame ${count(frame)}, near the fullest`).colSpan = 2;
  }
  const body = add(byId("sums-table"), "tbody");
  const totals = tables.map(({ parts }) => sum(parts.map(([, size]) => size)));
  const line = (name, className, sizes) => {
    const row = add(body, "tr", "", className);
    add(add(row, "th"), "span", name, "name").parentNode.scope = "row";
    sizes.forEach((size) => {
      add(row, "td", size ? signedBytes(size, "") : "–");
      const cell = add(row, "td", "", "trend");
      if (size > 0) add(cell, "div", "", "bar").style.width = `${Math.min(100, (100 * size) / greatest(totals))}%`;
    });
  };
  const sizesOf = (list, name) => tables.map((table) => table[list].find(([its]) => its === name)?.[1] ?? 0);
  const namesIn = (list) => [...new Set(tables.flatMap((table) => table[list].map(([name]) => name)))];

  line(tables[0].isResident ? "Resident" : "Counted", "total", totals);
  // What the tags hold comes last in each table, with the tags under it.
  const held = tables[0].parts.at(-1)[0];
  [...namesIn("parts").filter((name) => name !== held), held].forEach((name) => line(name, "share", sizesOf("parts", name)));
  const tags = namesIn("tags").slice(0, TAGS_SUMMED);
  tags.forEach((name) => line(tagName({ name }), "share tag", sizesOf("tags", name)));
  const rest = sizesOf("parts", held).map((all, at) => all - sum(tags.map((name) => sizesOf("tags", name)[at])));
  if (rest.some((size) => size > 0)) line("(other tags)", "share tag", rest);
}

