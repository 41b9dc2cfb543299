// Filters and sorts the report's table. Only the first rows are laid out, so thousands stay quick.
{
  const section = document.getElementById("pages");
  const [search, choice, status, body, more] = ["input", "select", "[role=status]", "tbody", "#more"].map((selector) => section.querySelector(selector));
  const rows = [...body.rows].map((row) => ({ row, name: row.cells[0].textContent.toLowerCase(), is: row.dataset.is.split(" ") }));
  const firstRows = Number(section.dataset.firstRows);
  let most = firstRows;

  const update = () => {
    const wanted = search.value.trim().toLowerCase();
    let matches = 0;
    for (const { row, name, is } of rows) {
      const hidden = !name.includes(wanted) || (choice.value !== "" && !is.includes(choice.value));
      row.toggleAttribute("hidden", hidden);
      row.classList.toggle("beyond", !hidden && ++matches > most);
      const anchor = row.querySelector("a[href^='#']")?.getAttribute("href");
      if (anchor) document.getElementById(anchor.slice(1))?.toggleAttribute("hidden", hidden);
    }
    status.textContent = `Showing ${Math.min(most, matches).toLocaleString("en")} of ${matches.toLocaleString("en")}`;
    more.hidden = matches <= most;
  };

  const sortBy = (heading) => {
    const column = heading.cellIndex;
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : column > 0;
    const byName = new Intl.Collator(undefined, { numeric: true }).compare;
    for (const one of rows) one.rank = Number(one.row.cells[column].dataset.rank);
    rows.sort((one, other) => (descending ? -1 : 1) * (column ? one.rank - other.rank : byName(one.name, other.name)));
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    body.replaceChildren();  // taking rows out one by one is quadratic
    for (const { row } of rows) body.append(row);
  };

  search.oninput = choice.onchange = () => {
    most = firstRows;
    update();
  };
  section.addEventListener("click", ({ target }) => {
    if (target === more) most += 200;
    else if (target.matches("th button")) sortBy(target.parentNode);
    else return;
    update();
  });
  update();
  addEventListener("pageshow", update);  // after Back, the browser fills the filters in again
}
