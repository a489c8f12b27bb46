// Unpacks the run that page.cpp wrote. Times are in milliseconds.
"use strict";

/** By their numbers in the data. */
const OUTCOMES = ["passed", "skipped", "xfailed", "xpassed", "failed", "error"];

/** What a test is shown as, the worst first. */
const STATUSES = ["failed", "error", "flaky", "xpassed", "passed", "xfailed", "skipped"];

const isRed = (outcome) => outcome === "failed" || outcome === "error";

function readRun(json) {
  const run = JSON.parse(json);
  run.attempts = new Map(run.attempts.map((attempt) => [attempt.id, attempt]));
  for (const job of run.jobs) job.suffix = job.variant ? `@${job.variant}` : "";
  for (const attempt of run.attempts.values()) {
    Object.assign(attempt, { job: run.jobs[attempt.job], tests: 0, red: 0 });
  }
  for (const lane of run.lanes) {
    lane.attempts = lane.attempts.map((id) => Object.assign(run.attempts.get(id), { node: lane.node }));
  }

  run.tests = [];
  for (const job of run.jobs) readTests(run, job);
  run.tally = Object.fromEntries(STATUSES.map((status) => [status, 0]));
  for (const test of run.tests) {
    run.tally[test.status] += 1;
    for (const { attempt, outcome } of test.tries ?? [test]) {
      if (attempt) attempt.tests += 1;
      if (attempt && isRed(outcome)) attempt.red += 1;
    }
  }
  return run;
}

/** A test is seven values. Its id borrows a head and a tail from the id before it. */
function readTests(run, job) {
  const values = job.tests;
  let id = "";
  for (let at = 0; at < values.length; at += 7) {
    id = id.slice(0, values[at]) + values[at + 1] + id.slice(id.length - values[at + 2]);
    const outcome = OUTCOMES[values[at + 3]];
    const tries = job.tries[at / 7]?.map((packed) => readTry(run, packed));
    const flaky = outcome.endsWith("passed") && tries?.some((each) => isRed(each.outcome));
    run.tests.push({
      label: id + job.suffix,
      status: flaky ? "flaky" : outcome,
      outcome,
      duration: values[at + 4],
      attempt: run.attempts.get(values[at + 5]),
      message: run.texts[values[at + 6]],
      tries,
    });
  }
}

function readTry(run, [outcome, duration, attempt, ...texts]) {
  const [message, type, text, stdout, stderr, properties] = texts.map((number) => run.texts[number]);
  return {
    outcome: OUTCOMES[outcome],
    duration,
    attempt: run.attempts.get(attempt),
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
  return (test.tries ?? [test]).some(({ attempt }) => attempt && holds(attempt));
}
