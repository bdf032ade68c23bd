// Tables. A column has a title and a cell, and may have a class and the name under which the broker sorts by it.
import { element, count } from "./show.js";

const PageRows = 10;

export class Table {
  #columns;
  #open;
  #keyOf;
  #body = element("tbody");

  constructor(container, columns, open = null, keyOf = item => item.name) {
    [this.#columns, this.#open, this.#keyOf] = [columns, open, keyOf];
    this.heads = columns.map(column => element("th", column.class, column.title));
    this.frame = element("div", "scroll", element("table", "", element("thead", "", element("tr", "", ...this.heads)), this.#body));
    container.append(this.frame);
    this.#body.onclick = event => event.target.closest("tr")?.open?.();
  }

  // An item keeps its row, and only the cells that differ are replaced, so that a selection, the focus and a click outlast a refresh.
  show(items) {
    const old = new Map([...this.#body.rows].map(row => [row.key, row]));
    const focused = [...this.#body.rows].find(row => row.contains(document.activeElement));
    const rows = items.map(item => {
      const row = old.get(this.#keyOf(item)) ?? Object.assign(element("tr"), { key: this.#keyOf(item) });
      old.delete(row.key);
      return this.#fill(row, item);
    });

    // The row with the focus stays when its item leaves the page, and the others move round it: moving it would take the focus away.
    if (focused && !rows.includes(focused)) {
      focused.classList.add("stale");
      rows.push(focused);
    }
    [...this.#body.rows].filter(row => !rows.includes(row)).forEach(row => row.remove());
    if (rows.some((row, index) => row !== this.#body.rows[index])) {
      const place = rows.indexOf(focused);
      this.#body.prepend(...rows.slice(0, Math.max(0, place)));
      this.#body.append(...rows.slice(place + 1));
    }
    if (focused && !focused.contains(document.activeElement)) focused.querySelector("button")?.focus();
  }

  #fill(row, item) {
    row.className = this.#open ? "opens" : "";
    row.open = this.#open && (() => this.#open(item));
    this.#columns.forEach((column, place) => {
      const cell = element("td", column.class, ...[column.cell(item)].flat());
      cell.dataset.title = column.title;
      if (!row.cells[place]) row.append(cell);
      else if (!row.cells[place].isEqualNode(cell)) row.cells[place].replaceWith(cell);
    });
    return row;
  }
}

// The broker searches, sorts and pages, so a fleet costs the page no more than ten clients do.
export class PagedTable extends Table {
  #options;
  #name;
  #sort;
  #offset = 0;
  #asked = 0;
  #empty = element("p", "empty");
  #range = element("span");
  #previous = element("button", "", "Previous");
  #next = element("button", "", "Next");
  #pager = element("div", "pager", this.#range, this.#previous, this.#next);

  constructor(container, options) {
    super(container, options.columns, options.open, options.keyOf);
    this.#options = options;
    container.append(this.#empty, this.#pager);
    this.#name = container.id;
    const remembered = new URLSearchParams(location.hash.slice(1));
    const sort = remembered.get(`${this.#name}-sort`);
    options.search.value = (remembered.get(this.#name) ?? "").slice(0, options.search.maxLength);
    this.#setSort(options.columns.some(column => column.sort && [column.sort, `-${column.sort}`].includes(sort)) ? sort : null);
    options.search.oninput = () => this.#turnTo(0);
    this.#previous.onclick = () => this.#turnTo(this.#offset - PageRows);
    this.#next.onclick = () => this.#turnTo(this.#offset + PageRows);
    options.columns.forEach((column, index) => {
      if (!column.sort) return;
      const button = element("button", "bare", column.title);
      button.onclick = () => {
        this.#setSort(this.#sort === column.sort ? `-${column.sort}` : column.sort);
        this.#turnTo(0);
      };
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

  #setSort(sort) {
    this.#sort = sort;
    this.#options.columns.forEach((column, index) => {
      const reverse = sort === `-${column.sort}`;
      this.heads[index].ariaSort =
        !reverse && sort !== column.sort ? null : reverse === (column.sort === "name") ? "descending" : "ascending";
    });
  }

  #turnTo(offset) {
    this.#offset = Math.max(0, offset);
    this.refresh().catch(this.#options.fail);

    // The search and the order are in the address, so that they outlast a reload.
    const remembered = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of [[this.#name, this.#options.search.value], [`${this.#name}-sort`, this.#sort]]) {
      if (value) remembered.set(key, value);
      else remembered.delete(key);
    }
    history.replaceState(null, "", `#${remembered}`);
  }
}
