// Tables. A column has a title and a cell, and may have a class and the name under which the broker sorts by it.
import { element, count } from "./show.js";

const PageRows = 10;

export class Table {
  #columns;
  #open;
  #body = element("tbody");

  constructor(container, columns, open = null) {
    [this.#columns, this.#open] = [columns, open];
    this.heads = columns.map(column => element("th", column.class, column.title));
    this.frame = element("div", "scroll", element("table", "", element("thead", "", element("tr", "", ...this.heads)), this.#body));
    container.append(this.frame);
    this.#body.onclick = event => event.target.closest("tr")?.open?.();
  }

  // Only the cells that differ are replaced, so that a selection, the focus and a click outlast a refresh.
  show(items) {
    items.forEach((item, index) => {
      const row = this.#body.rows[index] ?? this.#body.insertRow();
      row.className = this.#open ? "opens" : "";
      row.open = this.#open && (() => this.#open(item));
      this.#columns.forEach((column, place) => {
        const cell = element("td", column.class, ...[column.cell(item)].flat());
        if (!row.cells[place]) row.append(cell);
        else if (!row.cells[place].isEqualNode(cell)) row.cells[place].replaceWith(cell);
      });
    });
    while (this.#body.rows.length > items.length) this.#body.deleteRow(-1);
  }
}

// The broker searches, sorts and pages, so a fleet costs the page no more than ten clients do.
export class PagedTable extends Table {
  #options;
  #sort = null;
  #offset = 0;
  #asked = 0;
  #empty = element("p", "empty");
  #range = element("span");
  #previous = element("button", "", "Previous");
  #next = element("button", "", "Next");
  #pager = element("div", "pager", this.#range, this.#previous, this.#next);

  constructor(container, options) {
    super(container, options.columns, options.open);
    this.#options = options;
    container.append(this.#empty, this.#pager);
    options.search.oninput = () => this.#turnTo(0);
    this.#previous.onclick = () => this.#turnTo(this.#offset - PageRows);
    this.#next.onclick = () => this.#turnTo(this.#offset + PageRows);
    options.columns.forEach((column, index) => {
      if (!column.sort) return;
      const button = element("button", "bare", column.title);
      button.onclick = () => this.#sortBy(column.sort, this.heads[index]);
      this.heads[index].replaceChildren(button);
    });
  }

  async refresh() {
    const [asked, search] = [++this.#asked, this.#options.search.value.trim()];
    const query = new URLSearchParams({ search, offset: this.#offset, limit: PageRows, ...this.#sort && { sort: this.#sort } });
    const page = await this.#options.load(query);
    if (asked !== this.#asked) return;
    if (page.offset > 0 && page.offset >= page.total) return this.#turnTo(0);

    this.show(page.items);
    this.frame.hidden = page.total === 0;
    this.#empty.hidden = page.total > 0;
    this.#empty.textContent = search ? this.#options.noMatch : this.#options.nothing;
    this.#pager.hidden = page.total <= PageRows;
    this.#range.textContent = `${count(page.offset + 1)}–${count(page.offset + page.items.length)} of ${count(page.total)}`;
    this.#previous.disabled = page.offset === 0;
    this.#next.disabled = page.offset + PageRows >= page.total;
  }

  #sortBy(sort, head) {
    const reverse = this.#sort === sort;
    this.#sort = reverse ? `-${sort}` : sort;
    this.heads.forEach(other => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", reverse === (sort === "name") ? "descending" : "ascending");
    this.#turnTo(0);
  }

  #turnTo(offset) {
    this.#offset = Math.max(0, offset);
    this.refresh().catch(this.#options.fail);
  }
}
