// Unpacks the run that page.cpp wrote. Times are in milliseconds.
"use strict";

/** By their numbers in the data. */
const OUTCOMES = ["passed", "skipped", "xfailed", "xpassed", "failed", "error"];

/** What a test is shown as, the worst first. */
const STATUSES = ["failed", "error", "flaky", "xpassed", "passed", "xfailed", "skipped"];

const isRed = (outcome) => outcome === "failed" || outcome === "error";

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

  run.tests = readTests(run);
  run.tally = Object.fromEntries(STATUSES.map((status) => [status, 0]));
  for (const test of run.tests) {
    run.tally[test.status] += 1;
    for (const { attempt, outcome } of triesOf(test)) {
      if (attempt) attempt.tests += 1;
      if (attempt && isRed(outcome)) attempt.red += 1;
    }
  }
  return run;
}

function readTests(run) {
  const tests = [];
  for (const job of run.jobs) {
    const triesByIndex = new Map(job.tries);
    for (let at = 0; at < job.tests.length; at += 5) {
      const tries = triesByIndex.get(at / 5)?.map((each) => readTry(run, each));
      tests.push(readTest(run, job.tests[at] + job.suffix, job.tests.slice(at + 1, at + 5), tries));
    }
  }
  return tests;
}

function readTest(run, label, numbers, tries) {
  const outcome = OUTCOMES[numbers[0]];
  const attempt = run.attempts.get(numbers[2] - 1);
  const message = run.texts[numbers[3]];
  const test = { label, status: outcome, outcome, duration: numbers[1], attempt, message, tries };
  const overcome = tries && outcome.endsWith("passed") && tries.find((each) => isRed(each.outcome));
  return overcome ? { ...test, status: "flaky", message: overcome.message } : test;
}

function readTry(run, [outcome, duration, attempt, ...texts]) {
  const [message, type, text, stdout, stderr, properties] = texts.map((number) => run.texts[number]);
  return {
    outcome: OUTCOMES[outcome],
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
