// What the reader is looking at. It is kept in the address alone, so links, Back and reload all restore it.
"use strict";

/** The keys that choose and order the tests. Beside them are `rows`, and a `test` for each one that is open. */
const FILTER_KEYS = ["q", "status", "node", "order", "cause", "standing", "suspect", "file", "attempt"];

/** Colons, slashes and at signs stay readable. Chats take brackets and a final dot for punctuation. */
function addressOf(parameters) {
  const query = new URLSearchParams(parameters).toString().replace(/%3A|%2F|%40/g, decodeURIComponent);
  return `#${query.replaceAll("*", "%2A").replace(/\.$/, "%2E")}`;
}

const view = {
  parameters: new URLSearchParams(),
  watchers: [],

  get(key) {
    return this.parameters.get(key) ?? "";
  },

  /** Calls `show` at the start, and whenever one of the keys has changed. */
  watch(keys, show) {
    this.watchers.push({ keys, show });
  },

  /** `reveal` brings the chosen tests into sight. */
  start(reveal) {
    this.reveal = reveal;
    const arrive = () => {
      this.read();
      history.replaceState(history.state ?? {}, "");
      if ([...FILTER_KEYS, "test"].some((key) => this.get(key))) reveal();
    };
    // An entry with a state is one that the reader returns to, and the browser knows its place on the page.
    addEventListener("popstate", () => (history.state ? this.read() : arrive()));
    arrive();
  },

  read() {
    this.parameters = new URLSearchParams(location.hash.slice(1));
    for (const watcher of this.watchers) {
      const values = JSON.stringify(watcher.keys.map((key) => this.parameters.getAll(key)));
      if (values === watcher.values) continue;
      watcher.values = values;
      watcher.show();
    }
  },

  /** The address after these changes. An empty value removes its key, and an array gives it several values. */
  addressWith(changes) {
    const parameters = new URLSearchParams(this.parameters);
    for (const [key, values] of Object.entries(changes)) {
      parameters.delete(key);
      for (const value of [values].flat()) if (value !== "") parameters.append(key, value);
    }
    return addressOf(parameters);
  },

  /** Back undoes it, unless it only `amends` the last change. */
  change(changes, { amends = false } = {}) {
    const address = this.addressWith(changes);
    if (address === (location.hash || "#")) return;
    history[amends ? "replaceState" : "pushState"](history.state, "", address);
    this.read();
  },

  /** Changes some of the filters, and starts the list afresh. */
  filter(changes, options) {
    this.change({ rows: "", test: "", ...changes }, options);
  },

  /** Shows exactly these tests. */
  follow(filters) {
    this.filter({ ...Object.fromEntries(FILTER_KEYS.map((key) => [key, ""])), ...filters });
    this.reveal();
  },
};

function linkTo(filters, className, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    view.follow(filters);
  };
  return element("a", { href: addressOf(filters), className, onclick }, ...children);
}

/** How many items of a long list are on show. */
const shownCount = (key, atFirst) => Math.max(Number.parseInt(view.get(key), 10) || 0, atFirst);

function offerMore(button, left) {
  Object.assign(button, { hidden: left <= 0, textContent: `Show more (${formatNumber(left)} left)` });
}

/** Fills the section with that id, whose items exist only once the reader has asked for them. */
function pagedList(id, items, describe) {
  const [atFirst, added] = [8, 100];
  const [list, more] = [find(`#${id} ul`), find(`#${id} .more`)];
  find(`#${id}`).hidden = items.length === 0;
  view.watch([id], () => {
    const shown = items.slice(0, shownCount(id, atFirst));
    list.replaceChildren();
    for (const item of shown) list.append(element("li", { tabIndex: -1 }, describe(item)));
    offerMore(more, items.length - shown.length);
  });
  more.addEventListener("click", () => {
    const shown = list.childElementCount;
    view.change({ [id]: shown + added }, { amends: true });
    (list.children[shown].querySelector("a") ?? list.children[shown]).focus();
  });
}
