// Formatting, and the one way in which elements are made: a run's text is never read as markup.
"use strict";

const find = (selector) => document.querySelector(selector);

/** Children may be strings, nodes or arrays of them. False and empty ones are left out. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const span = (className, ...children) => element("span", { className }, ...children);

/** "not run" for "not-run". */
const spoken = (name) => name.replace("-", " ");

const badge = (name, text = spoken(name)) => span(`badge ${name}`, text);

const formatNumber = new Intl.NumberFormat("en").format;

const counted = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

function formatDuration(ms) {
  const pad = (number) => String(number).padStart(2, "0");
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (seconds < 60) return `${Number((ms / 1000).toFixed(ms < 10000 ? 2 : 1))}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${pad(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h${pad(Math.floor(seconds / 60) % 60)}m`;
}

/** Exact to the millisecond, so that no two moments look alike: "1h02m", "1m30.5s", "250ms". */
function formatMoment(ms) {
  if (ms < 1000) return ms ? `${ms}ms` : "0";
  const parts = [Math.floor(ms / 3600000), Math.floor(ms / 60000) % 60, (ms % 60000) / 1000];
  const [first, last] = [parts.findIndex(Boolean), parts.findLastIndex(Boolean)];
  const spell = (part, at) => (at < first || at > last ? "" : `${at > first && part < 10 ? "0" : ""}${part}${"hms"[at]}`);
  return parts.map(spell).join("");
}

/** Drops colour codes, and spells out the other control characters. */
function printable(text) {
  return text
    .replace(/\x1b\[[0-9;]*m|\r(?=\n)/g, "")
    .replace(/[\x00-\x08\x0b-\x1f\x7f]/g, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

const firstLine = (text) => printable(text.trimStart().split("\n", 1)[0]);

function shellQuote(word) {
  return /^[\w+=:,./@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
