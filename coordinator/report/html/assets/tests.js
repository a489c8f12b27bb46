// The list of tests. Only the rows on show exist, so its speed does not depend on the size of the run.
"use strict";

const ROWS_AT_FIRST = 20;
const ROWS_ADDED = 200;

const RANKS = Object.fromEntries(STATUSES.map((status, rank) => [status, rank]));
const ORDERS = {
  worst: (a, b) => RANKS[a.status] - RANKS[b.status],
  slowest: (a, b) => b.duration - a.duration,
  collected: () => 0,
};

function textBlock(title, text) {
  return text && [element("h4", {}, title), element("pre", { tabIndex: 0 }, printable(text))];
}

function tryView(each, number, count) {
  const { attempt, message, text = "" } = each;
  const facts = [each.type, formatDuration(each.duration), attempt?.place];
  if (attempt?.memory) facts.push(`${attempt.memory} of device memory at its job's peak`);
  const cause = text.includes(message.split("\n", 1)[0]) ? text : `${message}\n\n${text}`.trim();
  return element(
    "div",
    { className: "try" },
    element(
      "h3",
      {},
      span(`badge ${each.outcome}`, each.outcome),
      count > 1 && `Try ${number + 1} of ${count}`,
      span("muted", facts.filter(Boolean).join(" · ")),
      attempt?.log && element("a", { href: attempt.log }, "Full log"),
    ),
    cause && element("pre", { tabIndex: 0 }, printable(cause)),
    textBlock("Standard output", each.stdout),
    textBlock("Standard error", each.stderr),
    textBlock("Properties", each.properties),
  );
}

function testView(test, reproOptions) {
  const tries = triesOf(test);
  const command = ["coord", "repro", test.label, ...reproOptions].map(shellQuote).join(" ");
  return element(
    "div",
    { className: "detail" },
    tries.map((each, number) => tryView(each, number, tries.length)),
    element("h4", {}, "Run it again"),
    element("pre", { className: "command" }, command),
  );
}

function testRow(test, reproOptions) {
  const cut = Math.max(test.label.indexOf("::"), 0);
  const summary = element(
    "summary",
    {},
    span(`badge ${test.status}`, test.status),
    span(
      "name",
      span("id", span("muted", printable(test.label.slice(0, cut))), printable(test.label.slice(cut))),
      test.message && span("message", firstLine(test.message)),
    ),
    span("place muted", test.attempt?.place),
    span("number muted", formatDuration(test.duration)),
  );
  const row = element("details", {}, summary);
  row.addEventListener("toggle", () => row.append(testView(test, reproOptions)), { once: true });
  return row;
}

class TestList {
  #tests;
  #reproOptions;
  #ordered = [];
  #matches = [];
  #status = "";
  #scope = null;

  constructor(run) {
    this.#tests = run.tests;
    this.#reproOptions = run.repro_options;
    this.#addFilter("", run.tests.length);
    for (const status of STATUSES) {
      if (run.tally[status]) this.#addFilter(status, run.tally[status]);
    }
    const nodes = new Set(run.lanes.map((lane) => lane.node));
    for (const name of nodes) find("#node").append(element("option", { value: name }, name));
    find("#node").hidden = nodes.size < 2;

    find("#search").addEventListener("input", () => this.#filter());
    find("#node").addEventListener("change", () => this.#filter());
    find("#order").addEventListener("change", () => this.#sort());
    find("#more").addEventListener("click", () => this.#showMore(ROWS_ADDED).querySelector("summary").focus());
    find("#scope").addEventListener("click", () => {
      this.#scope = null;
      this.#filter();
      find("#search").focus();
    });
    this.#sort();
  }

  /** Shows exactly the tests of which `holds` is true, until the reader removes that filter. */
  narrow(title, holds) {
    this.#scope = holds;
    this.#status = find("#search").value = find("#node").value = "";
    find("#scope").textContent = title;
    this.#filter();
    find("#tests").scrollIntoView();
    find("#rows summary")?.focus({ preventScroll: true });
    if (this.#matches.length === 1) find("#rows details").open = true;
  }

  #addFilter(status, count) {
    const onclick = () => {
      this.#status = status === this.#status ? "" : status;
      this.#filter();
    };
    const properties = { type: "button", className: status, value: status, onclick };
    find("#filters").append(element("button", properties, status || "all", span("muted", formatNumber(count))));
  }

  #sort() {
    this.#ordered = [...this.#tests].sort(ORDERS[find("#order").value]);
    this.#filter();
  }

  #filter() {
    const literal = (word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const words = find("#search").value.split(/\s+/).filter(Boolean).map(literal);
    const node = find("#node").value;
    this.#matches = this.#ordered.filter(
      (test) =>
        (!this.#status || test.status === this.#status) &&
        (!this.#scope || this.#scope(test)) &&
        (!node || ranIn(test, (attempt) => attempt.node === node)) &&
        words.every((word) => word.test(test.label) || word.test(test.message)),
    );

    for (const button of find("#filters").children) {
      button.setAttribute("aria-pressed", button.value === this.#status);
    }
    find("#scope").hidden = !this.#scope;
    find("#matches").textContent = `${formatNumber(this.#matches.length)} of ${formatNumber(this.#tests.length)}`;
    find("#rows").replaceChildren();
    this.#showMore(ROWS_AT_FIRST);
  }

  /** Returns the first new row. */
  #showMore(count) {
    const shown = find("#rows").childElementCount;
    const rows = this.#matches.slice(shown, shown + count).map((test) => testRow(test, this.#reproOptions));
    find("#rows").append(...rows);
    const left = this.#matches.length - shown - rows.length;
    Object.assign(find("#more"), { hidden: left === 0, textContent: `Show more (${formatNumber(left)} left)` });
    return rows[0];
  }
}
