// A table that sorts, filters and exports. It shows one page of rows, so that thousands stay quick.

const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

class Table {
  /**
   * `name` names the CSV file, and the table's settings in the address. A column with `views` shows only in those, but
   * is always exported. `detail(row)` is what a row opens to; or else a click calls `onPick(row)`, and `picked` is
   * marked. `subject` adds to `csvSubject`.
   */
  constructor(name, columns, rows, { pageSize = 12, empty = "None.", detail, onPick, picked, subject } = {}) {
    Object.assign(this, { name, columns, rows, pageSize, empty, detail, onPick, picked, subject, view: null });
    this.grid = html("table");
    this.footer = html("div.pager");
    const oninput = (event) => this.set({ filter: event.target.value || null, page: null });
    const filter = { type: "search", placeholder: "Filter", "aria-label": "Filter rows", oninput };
    this.toolbar = html(
      "div.toolbar",
      html("input.filter", { ...filter, value: this.setting("filter") }),
      html("button", { onclick: () => this.export() }, "Export CSV"),
    );
    this.element = html("div.table", { "data-name": name }, this.toolbar, html("div.scroller", this.grid), this.footer);
    this.update({});
  }

  setting(key) {
    return recalled(`${this.name}.${key}`) ?? "";
  }

  set(settings) {
    for (const [key, value] of Object.entries(settings)) remember(`${this.name}.${key}`, value);
    this.draw();
  }

  /** For other `rows`, or another `view`. */
  update(changes) {
    Object.assign(this, changes);
    this.shown = this.columns.filter((column) => !column.views || column.views.includes(this.view));
    this.texts = new Map();
    this.draw();
  }

  draw() {
    const [columns, rows] = [this.shown, this.selection()];
    const pages = Math.max(Math.ceil(rows.length / this.pageSize), 1);
    const first = (clamp(parseInt(this.setting("page")) || 1, 1, pages) - 1) * this.pageSize;
    const page = rows.slice(first, first + this.pageSize);
    const message = this.rows.length ? "No row matches the filter." : this.empty;
    fill(
      this.grid,
      html(
        "thead",
        html(
          "tr",
          columns.map((column) => this.heading(column)),
        ),
      ),
      html(
        "tbody",
        page.map((row) => this.line(row, columns)),
      ),
      !page.length && html("tfoot", html("tr", html("td.empty", { colspan: columns.length }, message))),
    );
    fill(this.footer, rows.length > this.pageSize && this.pager(first, first + page.length, rows.length));
  }

  /** 1 if the rows rise by this column, -1 if they fall, and else 0. */
  direction({ title }) {
    return (this.setting("sort") === title) - (this.setting("sort") === `-${title}`);
  }

  selection() {
    const words = this.setting("filter").toLowerCase().split(/\s+/).filter(Boolean);
    const rows = this.rows.filter((row) => words.every((word) => this.textOf(row).includes(word)));
    const sortedBy = this.columns.find((column) => this.direction(column));
    if (!sortedBy) return rows;
    const [{ value, isNumber }, direction] = [sortedBy, this.direction(sortedBy)];
    const compare = isNumber ? (a, b) => a - b : NATURAL_ORDER.compare;
    const order = (a, b) => (isShown(a) && isShown(b) ? direction * compare(a, b) : isShown(b) - isShown(a));
    return rows.sort((a, b) => order(value(a), value(b)));
  }

  /** What the filter searches: the cells in view. A text counts whole, and a number with or without its commas. */
  textOf(row) {
    if (!this.texts.has(row)) {
      const texts = this.shown.flatMap((column) => {
        const value = column.value(row);
        if (!isShown(value) || !column.isNumber) return value;
        const digits = html("td", column.show(value, row)).textContent;
        return [digits, digits.replaceAll(",", "")];
      });
      this.texts.set(row, texts.filter(isShown).join("\n").toLowerCase());
    }
    return this.texts.get(row);
  }

  heading(column) {
    const direction = this.direction(column);
    const onclick = () => {
      const falls = direction ? direction > 0 : column.isNumber;
      this.set({ sort: (falls ? "-" : "") + column.title, page: null });
      this.grid.querySelector("[aria-sort] button").focus({ preventScroll: true });
    };
    return html(
      column.isNumber ? "th.number" : "th",
      { scope: "col", "aria-sort": direction !== 0 && (direction > 0 ? "ascending" : "descending") },
      html("button", { onclick }, column.title, column.unit ? [" ", html("span.unit", column.unit)] : null),
    );
  }

  line(row, columns) {
    const cells = columns.map((column) => {
      const value = column.value(row);
      const content = isShown(value) && value !== "" ? column.show(value, row) : html("span.zero", NONE);
      return html(column.isNumber ? "td.number" : "td", content);
    });
    if (this.onPick) {
      fill(cells[0], html("button.picker", [...cells[0].childNodes]));
      return html("tr.picks", { onclick: () => this.onPick(row), "aria-current": row === this.picked }, cells);
    }
    if (!this.detail) return html("tr", cells);
    const opener = html("button.opener", { "aria-expanded": "false", "aria-label": "Details" });
    cells[0].prepend(opener);
    const onclick = () => {
      const isOpen = opener.getAttribute("aria-expanded") === "true";
      opener.setAttribute("aria-expanded", String(!isOpen));
      if (isOpen) line.nextSibling.remove();
      else line.after(html("tr.opened", html("td", { colspan: columns.length }, this.detail(row))));
    };
    const line = html("tr.opens", { onclick }, cells);
    return line;
  }

  pager(first, end, count) {
    const turn = (label, step, disabled) =>
      html("button", { disabled, onclick: () => this.set({ page: first / this.pageSize + 1 + step }) }, label);
    const place = html("span", `${fixed(first + 1)}–${fixed(end)} of ${fixed(count)}`);
    return [place, turn("Previous", -1, first === 0), turn("Next", 1, end === count)];
  }

  export() {
    const subject = Object.entries({ ...csvSubject, ...this.subject })
      .filter(([title]) => !this.columns.some((column) => column.title === title))
      .map(([title, value]) => ({ title, value: () => value }));
    const columns = [...this.columns, ...subject];
    const titles = columns.map(({ title, unit }) => (unit ? `${title} (${unit})` : title));
    downloadCsv(this.name, [titles, ...this.selection().map((row) => columns.map((column) => column.value(row)))]);
  }
}

function table(name, columns, rows, options) {
  return new Table(name, columns, rows, options).element;
}
