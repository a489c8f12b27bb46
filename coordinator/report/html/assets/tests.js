// The list of tests. Only the rows on show exist, so its speed does not depend on the size of the run.
"use strict";

const ROWS_AT_FIRST = 20;
const ROWS_ADDED = 200;

const RANKS = Object.fromEntries([...STANDINGS, ...STATUSES].map((name, rank) => [name, rank]));
const rankOf = (test) => RANKS[test.failure?.standing ?? test.status];
const ORDERS = new Map([
  ["", (a, b) => rankOf(a) - rankOf(b)],
  ["slowest", (a, b) => b.duration - a.duration],
  ["collected", () => 0],
]);

/** The filters that links set. Each gives a title, which is missing if the run has no such thing, and a test. */
const SCOPES = {
  cause: (run, id) => [run.causes.find((each) => each.id === id)?.headline, (test) => test.failure?.cause?.id === id],
  standing: (run, name) => [spoken(name), (test) => test.failure?.standing === name],
  suspect: (run, name) => [`failed only on ${name}`, (test) => test.failure?.suspect?.name === name],
  file: (run, label) => [run.files.get(label)?.label, (test) => test.file.label === label],
  attempt(run, id) {
    const attempt = run.attempts.get(Number(id));
    const title = attempt && `${attempt.job.file}${attempt.job.suffix} on ${attempt.place}`;
    return [title, (test) => ranIn(test, (each) => each === attempt)];
  },
};

function mentions(test, word) {
  if (word.test(test.label) || word.test(test.message)) return true;
  return test.tries?.some((each) => word.test(each.message) || word.test(each.type)) ?? false;
}

class TestList {
  #run;
  #ordered = [];
  #matches = [];

  constructor(run) {
    this.#run = run;
    this.#addFilter("", run.tests.length);
    for (const status of STATUSES) {
      if (run.tally[status]) this.#addFilter(status, run.tally[status]);
    }
    const nodes = new Set(run.lanes.map((lane) => lane.node));
    for (const name of nodes) find("#node").append(element("option", { value: name }, name));
    find("#node").hidden = nodes.size < 2;

    // Back undoes a search, and not each of its letters.
    find("#search").addEventListener("input", ({ target }) =>
      view.filter({ q: target.value }, { amends: Boolean(view.get("q") && target.value) }),
    );
    for (const key of ["node", "order"]) {
      find(`#${key}`).addEventListener("change", ({ target }) => view.filter({ [key]: target.value }));
    }
    find("#more").addEventListener("click", () => {
      const shown = shownCount("rows", ROWS_AT_FIRST);
      view.change({ rows: shown + ROWS_ADDED }, { amends: true });
      this.#focus(this.#rows.find((row) => row.test === this.#matches[shown]));
    });
    find("#scope").addEventListener("click", () => {
      view.filter(Object.fromEntries(Object.keys(SCOPES).map((key) => [key, ""])));
      find("#search").focus();
    });
    view.watch(["order"], () => this.#sort());
    view.watch(FILTER_KEYS, () => this.#filter());
    view.watch([...FILTER_KEYS, "rows"], () => this.#showRows());
    view.watch([...FILTER_KEYS, "rows", "test"], () => this.#showOpenTests());
  }

  /** Scrolls to the first open test, or else to the list. A test that is alone there opens. */
  reveal() {
    const [only, second] = this.#matches;
    if (only && !second && !view.get("test")) view.change({ test: only.label }, { amends: true });
    const open = this.#rows.find((row) => row.open);
    (open && open !== this.#rows[0] ? open : find("#tests")).scrollIntoView();
    this.#focus(open ?? this.#rows[0], { preventScroll: true });
  }

  get #rows() {
    return [...find("#rows").children];
  }

  #focus(row, options) {
    row?.querySelector("summary").focus(options);
  }

  #addFilter(status, count) {
    const onclick = () => view.filter({ status: status === view.get("status") ? "" : status });
    const properties = { type: "button", className: status, value: status, onclick };
    find("#filters").append(element("button", properties, spoken(status) || "all", span("muted", formatNumber(count))));
  }

  #sort() {
    const order = ORDERS.has(view.get("order")) ? view.get("order") : "";
    find("#order").value = order;
    this.#ordered = [...this.#run.tests].sort(ORDERS.get(order));
  }

  #filter() {
    const literal = (word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const [search, status, node] = ["q", "status", "node"].map((key) => view.get(key));
    const words = search.split(/\s+/).filter(Boolean).map(literal);
    const scopes = Object.keys(SCOPES)
      .filter((key) => view.get(key))
      .map((key) => {
        const [title, holds] = SCOPES[key](this.#run, view.get(key));
        return { title: title ?? `this run has no such ${key}`, holds };
      });
    this.#matches = this.#ordered.filter(
      (test) =>
        (!status || test.status === status) &&
        scopes.every(({ holds }) => holds(test)) &&
        (!node || ranIn(test, (attempt) => attempt.node === node)) &&
        words.every((word) => mentions(test, word)),
    );

    if (find("#search").value !== search) find("#search").value = search;
    find("#node").value = node;
    for (const button of find("#filters").children) button.setAttribute("aria-pressed", button.value === status);
    const title = printable(scopes.map((scope) => scope.title).join(", "));
    Object.assign(find("#scope"), { hidden: scopes.length === 0, textContent: title });
    find("#matches").textContent = `${formatNumber(this.#matches.length)} of ${formatNumber(this.#run.tests.length)}`;
  }

  #showRows() {
    const shown = this.#matches.slice(0, shownCount("rows", ROWS_AT_FIRST));
    const existing = new Map(this.#rows.map((row) => [row.test, row]));
    find("#rows").replaceChildren();
    for (const test of shown) find("#rows").append(existing.get(test) ?? testRow(test, this.#run.repro_options));
    offerMore(find("#more"), this.#matches.length - shown.length);
  }

  /** A linked test that lies beyond the rows on show goes to their top. */
  #showOpenTests() {
    const labels = new Set(view.parameters.getAll("test"));
    const unknown = [];
    for (const label of labels) {
      if (this.#rows.some((row) => row.test.label === label)) continue;
      const test = this.#run.tests.find((each) => each.label === label);
      if (test) find("#rows").prepend(testRow(test, this.#run.repro_options));
      else unknown.push(printable(label));
    }
    for (const row of this.#rows) row.show(labels.has(row.test.label));
    Object.assign(find("#unknown"), { hidden: !unknown.length, textContent: `This run has no test ${unknown.join(", ")}.` });
  }
}
