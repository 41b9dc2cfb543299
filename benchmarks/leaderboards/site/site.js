const all = (root, selector) => [...root.querySelectorAll(selector)];

// A heading sorts its column, best first. "n/a" and the floor stay last.
for (const button of all(document, ".sortable thead button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const first = heading.cellIndex === 0 || heading.dataset.lower === "True" ? "ascending" : "descending";
    const rising = (heading.ariaSort === first) !== (first === "ascending");
    const key = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent;
    const last = (row) => 2 * row.classList.contains("floor") + (key(row) === "");
    const compare = (a, b) => (isNaN(a - b) ? a.localeCompare(b) : a - b);
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = rising ? "ascending" : "descending";
    body.append(...[...body.rows].sort((a, b) => last(a) - last(b) || (rising ? 1 : -1) * compare(key(a), key(b))));
  });
}

function verdict(tests, gap, thousandths, rival) {
  if (tests.tooFew) return ["", `Too few images to tell it from ${rival}`];
  const p = thousandths ? `p\u00a0=\u00a0${(thousandths / 1000).toFixed(3)}` : "p\u00a0<\u00a00.001";
  if (thousandths >= 50) return ["", `No clear difference from ${rival} (${p})`];
  const size = Math.abs(gap).toFixed(3);
  return gap < 0 === tests.lower
    ? ["better", `Better than ${rival} by ${size} (${p})`]
    : ["worse", `Worse than ${rival} by ${size} (${p})`];
}

for (const board of all(document, ".board")) {
  const table = board.querySelector(".scores");
  const rows = [...table.tBodies[0].rows];
  const [chosen, rival] = [board.querySelector(".metric"), board.querySelector(".rival")];
  const byMetric = JSON.parse(board.querySelector("script").textContent);

  function show() {
    const tests = byMetric[chosen.value];
    const cell = (row) => row.querySelector(`[data-metric="${chosen.value}"]`);
    for (const old of all(table, ".main")) {
      old.classList.remove("main");
      old.ariaSort = null;
    }
    for (const row of table.rows) {
      cell(row).classList.add("main");
      if (row.cells[2] !== cell(row)) row.cells[1].after(cell(row));
    }
    cell(table.rows[0]).ariaSort = tests.lower ? "ascending" : "descending";
    board.querySelector(".meaning").textContent = cell(table.rows[0]).firstChild.title;
    const other = rival?.value ? Number(rival.value) : tests.order[0];
    const name = rival?.value ? rows[other].dataset.name : "the leader";
    rows.forEach((row, place) => {
      if (!row.classList.contains("floor")) row.cells[0].textContent = tests.ranks[place] ?? "n/a";
      const [own, theirs] = [row, rows[other]].map((one) => cell(one).dataset.value);
      const p = tests.p[Math.max(place, other)][Math.min(place, other)];
      const [kind, words] = place !== other && own && theirs ? verdict(tests, own - theirs, p, name) : ["", ""];
      Object.assign(row.querySelector(".verdict"), { className: `verdict ${kind}`, textContent: words });
    });
    table.tBodies[0].append(...tests.order.map((place) => rows[place]));
  }

  show();
  for (const select of [chosen, rival]) select?.addEventListener("change", show);
  for (const button of all(table, "thead button")) {
    button.addEventListener("click", () => {
      chosen.value = button.parentElement.dataset.metric;
      show();
      button.focus(); // moving its column took the focus away
    });
  }

  const legend = all(board, ".legend button");
  for (const button of legend) {
    button.addEventListener("click", () => {
      button.ariaPressed = button.ariaPressed !== "true";
      const picked = legend.filter((one) => one.ariaPressed === "true").map((one) => one.dataset.model);
      for (const line of all(board, ".plot g")) line.classList.toggle("picked", picked.includes(line.dataset.model));
    });
  }
}

for (const input of all(document, ".finder input")) {
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase().split(",").map((part) => part.trim()).filter(Boolean);
    for (const one of all(input.closest(".view"), "[data-name]:not(.floor)")) {
      one.hidden = wanted.length > 0 && !wanted.some((part) => one.dataset.name.toLowerCase().includes(part));
    }
  });
}

const dialog = document.querySelector("dialog");
for (const button of all(document, ".zoom")) {
  button.addEventListener("click", () => {
    const { src, alt } = button.firstChild;
    dialog.lastChild.replaceChildren(Object.assign(new Image(), { src: button.dataset.whole ?? src, alt }));
    dialog.showModal();
  });
}

// The menu marks the view, and a bookmark gets its name.
const siteName = document.title;
function nameView() {
  const heading = document.getElementById(location.hash.slice(1))?.closest(".view:not(.home)")?.querySelector("h2");
  for (const link of all(document, "nav a")) link.ariaCurrent = link.hash === (location.hash || "#best") ? "page" : null;
  document.title = heading ? `${heading.textContent.replace(/ Link$/, "")} | ${siteName}` : siteName;
}
addEventListener("hashchange", nameView);
nameView();
