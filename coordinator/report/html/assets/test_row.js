// One test: its line in the list, and what opens below it.
"use strict";

function textBlock(title, text) {
  return text && [element("h4", {}, title), element("pre", { tabIndex: 0 }, printable(text))];
}

function tryView(each, number, count) {
  const { attempt, message, text = "" } = each;
  const facts = [each.type, formatDuration(each.duration), attempt?.place];
  if (attempt?.memory) facts.push(`${attempt.memory} of device memory at its job's peak`);
  // A long traceback has its message at the end, out of sight.
  const showsMessage = text.includes(message.trim().split("\n", 1)[0].trim()) && text.split("\n").length <= 20;
  const cause = showsMessage ? text : `${message}\n\n${text}`.trim();
  return element(
    "div",
    { className: "try" },
    element(
      "h3",
      {},
      badge(each.status),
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

/** `navigator.clipboard` is missing on a page that is served over plain HTTP, as CI artifacts often are. */
function copyButton(title, text) {
  const button = element("button", { type: "button", onblur: () => (button.textContent = title) }, title);
  button.addEventListener("click", () => {
    const field = element("textarea", { className: "unseen", value: text });
    button.after(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    button.focus();
    button.textContent = find("#announcement").textContent = copied ? "Copied" : "The browser refused to copy";
  });
  return button;
}

function notesView({ cause, suspect, inBaseline, past, pastPlaces, quarantine }) {
  const notes = {
    "Raised at": cause?.origin,
    Machine: suspect && `it failed only on ${suspect.name}, which is suspect`,
    "In the baseline": inBaseline,
    History: past,
    "Failed before on": pastPlaces,
    Quarantined: quarantine,
  };
  const pair = ([name, text]) => (text ? [element("dt", {}, name), element("dd", {}, printable(text))] : []);
  return element("dl", { className: "notes" }, Object.entries(notes).flatMap(pair));
}

function testView(test, reproOptions) {
  const tries = triesOf(test);
  const command = ["coord", "repro", test.label, ...reproOptions].map(shellQuote).join(" ");
  const link = new URL(addressOf({ test: test.label }), location.href).href;
  return element(
    "div",
    { className: "detail" },
    test.failure && notesView(test.failure),
    element("pre", { className: "command" }, command),
    element("p", { className: "actions" }, copyButton("Copy command", command), copyButton("Copy link", link)),
    tries.map((each, number) => tryView(each, number, tries.length)),
  );
}

/** Every place where it failed, since the last one alone would look guilty. */
function placesOf(test) {
  const failed = triesOf(test).filter((each) => isRed(each.status));
  const places = new Set((failed.length ? failed : [test]).map((each) => each.attempt?.place));
  return [...places].filter(Boolean).join("\n");
}

/** `row.show(open)` opens or closes it. A click only changes the address, from which that call follows. */
function testRow(test, reproOptions) {
  const cut = Math.max(test.label.indexOf("::"), 0);
  const { standing, past } = test.failure ?? {};
  const onclick = (event) => {
    event.preventDefault();
    const others = view.parameters.getAll("test").filter((label) => label !== test.label);
    view.change({ test: row.open ? others : [...others, test.label] });
  };
  const summary = element(
    "summary",
    { onclick },
    badge(test.status),
    span(
      "name",
      span("id", span("muted", printable(test.label.slice(0, cut))), printable(test.label.slice(cut))),
      standing && badge(standing),
      test.message && span("message", firstLine(test.message)),
      past && span("past", printable(past)),
    ),
    span("place muted", placesOf(test)),
    span("number muted", formatDuration(test.duration)),
  );
  const show = (open) => {
    if (open && row.childElementCount === 1) row.append(testView(test, reproOptions));
    row.open = open;
  };
  const row = element("details", { test, show }, summary);
  return row;
}
