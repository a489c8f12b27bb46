// Unpacks the run that page_data.cpp wrote. Times are in milliseconds.
"use strict";

/** What a test or a try is shown as, by its number in the data. */
const STATUS_NAMES = ["passed", "skipped", "xfailed", "xpassed", "failed", "error", "not-run", "flaky", "quarantined"];

/** The worst first. */
const STATUSES = ["failed", "error", "flaky", "quarantined", "not-run", "xpassed", "passed", "xfailed", "skipped"];

/** By their numbers in the data, from 1. */
const STANDINGS = ["new", "already-failing", "known-flaky"];

const isRed = (status) => status === "failed" || status === "error";

const emptyTally = () => Object.fromEntries(STATUSES.map((status) => [status, 0]));

/** A test with nothing more to show stands for its only try. */
const triesOf = (test) => test.tries ?? [test];

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at += 1) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

async function readRun(base64) {
  const jobs = (await unpack(base64)).split("\n").map((line) => JSON.parse(line));
  const run = { ...jobs.pop(), jobs };
  run.attempts = new Map(run.attempts.map((attempt) => [attempt.id, attempt]));
  for (const job of run.jobs) job.suffix = job.variant ? `@${job.variant}` : "";
  for (const attempt of run.attempts.values()) {
    Object.assign(attempt, { job: run.jobs[attempt.job], tests: 0, red: 0 });
  }
  for (const lane of run.lanes) {
    lane.attempts = lane.attempts.map((id) => Object.assign(run.attempts.get(id), { node: lane.node }));
  }
  for (const cause of run.causes) cause.standings = {};
  run.files = new Map();
  run.tests = [];
  for (const job of run.jobs) readTests(run, job);
  countTests(run);
  return run;
}

function countTests(run) {
  run.tally = emptyTally();
  run.standings = {};
  for (const test of run.tests) {
    run.tally[test.status] += 1;
    test.file.tally[test.status] += 1;
    test.file.tests += 1;
    for (const { attempt, status, duration } of triesOf(test)) {
      test.file.duration += duration;
      if (attempt) attempt.tests += 1;
      if (attempt && isRed(status)) attempt.red += 1;
    }
    const { standing, cause } = test.failure ?? {};
    if (!standing) continue;
    for (const { standings } of [run, cause]) standings[standing] = (standings[standing] ?? 0) + 1;
  }
}

function fileNamed(run, label) {
  if (!run.files.has(label)) run.files.set(label, { label, tally: emptyTally(), tests: 0, duration: 0 });
  return run.files.get(label);
}

/** A flaky test has the duration, the attempt and the message of its first failure. */
function readTests(run, job) {
  const [tries, failures, values] = [new Map(job.tries), new Map(job.failures), job.tests];
  let file;
  for (let at = 0; at < values.length; at += 5) {
    // A joined job runs the tests of several files.
    if (!file || job.joined) file = fileNamed(run, (job.joined ? values[at].split("::", 1)[0] : job.file) + job.suffix);
    run.tests.push({
      label: values[at] + job.suffix,
      file,
      status: STATUS_NAMES[values[at + 1]],
      duration: values[at + 2],
      attempt: run.attempts.get(values[at + 3] - 1),
      message: run.texts[values[at + 4]],
      tries: tries.get(at / 5)?.map((each) => readTry(run, each)),
      failure: failures.has(at / 5) ? readFailure(run, failures.get(at / 5)) : undefined,
    });
  }
}

function readFailure(run, [cause, standing, suspect, ...texts]) {
  const [inBaseline, past, pastPlaces, quarantine] = texts.map((number) => run.texts[number]);
  return {
    cause: run.causes[cause - 1],
    standing: STANDINGS[standing - 1],
    suspect: run.suspects[suspect - 1],
    inBaseline,
    past,
    pastPlaces,
    quarantine,
  };
}

function readTry(run, [status, duration, attempt, ...texts]) {
  const [message, type, text, stdout, stderr, properties] = texts.map((number) => run.texts[number]);
  return {
    status: STATUS_NAMES[status],
    duration,
    attempt: run.attempts.get(attempt - 1),
    message,
    type,
    text,
    stdout,
    stderr,
    properties,
  };
}

/** Whether `holds` is true of an attempt that ran the test. */
function ranIn(test, holds) {
  return triesOf(test).some(({ attempt }) => attempt && holds(attempt));
}
