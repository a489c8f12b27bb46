// What the analysis has found: the comparison, the suspect machines, the causes, and the totals of the files.
"use strict";

function showComparison(run) {
  const error = printable(run.baseline_error);
  Object.assign(find("#baseline-error"), { textContent: `Error: ${error}.`, hidden: !error });
  if (!run.compared_with) return;
  const parts = STANDINGS.filter((standing) => run.standings[standing]).map((standing) =>
    linkTo({ standing }, standing, `${formatNumber(run.standings[standing])} ${spoken(standing)}`),
  );
  if (!run.standings.new) parts.unshift("no new failure");
  if (run.skipped.length) parts.push(`${formatNumber(run.skipped.length)} now skipped`);
  if (run.gone.length) parts.push(`${formatNumber(run.gone.length)} gone`);
  find("#comparison").hidden = false;
  find("#comparison").append(
    `Against ${printable(run.compared_with)}: `,
    ...parts.flatMap((part, at) => (at ? [", ", part] : [part])),
  );
}

function causeRow(cause) {
  const standings = STANDINGS.filter((standing) => cause.standings[standing]);
  const label = (name) => (standings.length > 1 ? `${formatNumber(cause.standings[name])} ${spoken(name)}` : spoken(name));
  return linkTo(
    { cause: cause.id },
    "row",
    span("name", span("cause", printable(cause.headline)), cause.origin && span("origin", printable(cause.origin))),
    span("facts", span("extent muted", printable(cause.extent)), standings.map((name) => badge(name, label(name)))),
  );
}

function fileRow(file) {
  const totals = STATUSES.filter((status) => file.tally[status]).map((status) =>
    span(`total ${status}`, `${formatNumber(file.tally[status])} ${spoken(status)}`),
  );
  return linkTo(
    { file: file.label },
    "row",
    span("name id", printable(file.label)),
    span("facts", totals, span("number muted", formatDuration(file.duration))),
  );
}

function showFindings(run) {
  showComparison(run);
  fillList(
    "#suspects",
    run.suspects.map(({ name, evidence }) => [linkTo({ suspect: name }, "", printable(name)), evidence]),
  );
  pagedList("causes", run.causes, causeRow);
  pagedList("dropped", [...run.skipped, ...run.gone], ([label, reason]) => [
    badge(reason ? "skipped" : "gone"),
    span("id", printable(label)),
    span("muted", printable(reason)),
  ]);
  const red = ({ tally }) => tally.failed + tally.error;
  const files = [...run.files.values()].sort((a, b) => red(b) - red(a) || b.duration - a.duration);
  pagedList("files", files, fileRow);
}
