// The parts of the page that never change: verdict, faults, warnings and nodes.
"use strict";

function verdictOf(run) {
  const { tally, tests } = run;
  const notRun = tally["not-run"] ? `, ${formatNumber(tally["not-run"])} not run` : "";
  const failed = `${formatNumber(tally.failed + tally.error)} of ${counted(tests.length, "test")} failed`;
  if (run.exit_code === 0) return ["passed", tests.length ? "Passed" : "Nothing to run"];
  if (run.exit_code === 1) return ["failed", failed + notRun];
  const words = { 2: "Misconfigured", 3: "Incomplete", 5: "Nothing was selected" };
  const word = words[run.exit_code] ?? "Interrupted";
  return ["flaky", tally.failed + tally.error ? `${word}: ${failed}${notRun}` : word + notRun];
}

/** The share of these lanes' time, from the first job's start to the last one's end, that was in use. */
function busyShare(lanes) {
  let [busy, first, last] = [0, Infinity, 0];
  for (const attempt of lanes.flatMap((lane) => lane.attempts)) {
    busy += attempt.end - attempt.start;
    first = Math.min(first, attempt.start);
    last = Math.max(last, attempt.end);
  }
  return last > first ? busy / ((last - first) * lanes.length) : 0;
}

function showHeader(run, nodes) {
  const [status, verdict] = verdictOf(run);
  document.title = `${verdict} · coord ${run.id}`;
  find("#run-id").textContent = run.id;
  find("#version").textContent = `coord ${run.version}`;
  Object.assign(find("#verdict"), { textContent: verdict, className: status });
  Object.assign(find("#reason"), { textContent: run.reason ?? "", hidden: !run.reason });

  const gpus = nodes.reduce((sum, node) => sum + node.devices.length, 0);
  const gpuLanes = run.lanes.filter((lane) => lane.gpu);
  const busy = busyShare(gpus ? gpuLanes : run.lanes);
  const figures = {
    Tests: formatNumber(run.counts.tests),
    Flaky: run.counts.flaky && formatNumber(run.counts.flaky),
    Quarantined: run.tally.quarantined && formatNumber(run.tally.quarantined),
    Duration: formatDuration(run.duration * 1000),
    "Test time": formatDuration([...run.files.values()].reduce((sum, file) => sum + file.duration, 0)),
    Nodes: nodes.length,
    GPUs: gpus,
    [gpus ? "GPUs in use" : "Slots in use"]: busy && `${Math.round(busy * 100)}%`,
    Shard: run.shard && `${run.shard.index}/${run.shard.count}`,
    Commit: run.commit?.slice(0, 10),
    "Started (UTC)": run.started.slice(0, 16).replace("T", " "),
  };
  for (const [name, value] of Object.entries(figures)) {
    if (value) find("#figures").append(element("div", {}, element("dt", {}, name), element("dd", {}, `${value}`)));
  }
  for (const each of STATUSES.filter((name) => run.tally[name])) {
    find("#shares").append(element("span", { className: each, style: `flex-grow: ${run.tally[each]}` }));
  }
}

function fillList(section, items) {
  find(section).hidden = items.length === 0;
  for (const item of items) find(`${section} ul`).append(element("li", {}, item));
}

function showFaults(run) {
  const describe = (fault) => [
    element("strong", {}, fault.device ? `${fault.node}, GPU ${fault.device.index}` : fault.node),
    printable(fault.text),
    span("muted", `at ${formatDuration(fault.at * 1000)}`),
    fault.output && element("pre", {}, printable(fault.output)),
  ];
  fillList("#faults", run.faults.map(describe));
}

function showWarnings(run) {
  const ofJob = (job) => job.warnings.map((text) => [element("strong", {}, job.file + job.suffix), printable(text)]);
  fillList("#warnings", [...run.warnings.map(printable), ...run.jobs.flatMap(ofJob)]);
}

function describeDevices(devices) {
  const counts = new Map();
  for (const { model, arch, vendor } of devices) {
    const name = model && arch ? `${model} (${arch})` : model || arch || vendor;
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return [...counts].map(([name, count]) => `${count} × ${name}`).join(", ");
}

function showNodes(run, nodes) {
  const red = new Map();
  for (const attempt of run.attempts.values()) red.set(attempt.node, (red.get(attempt.node) ?? 0) + attempt.red);
  find("#nodes").hidden = nodes.length === 0;
  for (const node of nodes) {
    const devices = describeDevices(node.devices) || counted(node.cpu_slots, "CPU slot");
    const cells = [node.name, devices, node.release, node.driver, node.python];
    find("#nodes tbody").append(
      element(
        "tr",
        {},
        cells.map((text) => element("td", {}, text || "–")),
        element("td", { className: "number" }, formatNumber(red.get(node.name) ?? 0)),
      ),
    );
  }
}

function showSummary(run) {
  // A node that rejoined is in the run twice.
  const nodes = [...new Map(run.nodes.map((node) => [node.name, node])).values()];
  nodes.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  showHeader(run, nodes);
  fillList("#caveats", run.caveats.map(printable));
  showFaults(run);
  showWarnings(run);
  showNodes(run, nodes);
}
