// Unpacks the run that page.cpp wrote. Times are in milliseconds.
"use strict";

/** By their numbers in the data. */
const OUTCOMES = ["passed", "skipped", "xfailed", "xpassed", "failed", "error"];

/** What a test is shown as, the worst first. */
const STATUSES = ["failed", "error", "flaky", "xpassed", "passed", "xfailed", "skipped"];

const isRed = (outcome) => outcome === "failed" || outcome === "error";

/** A test with nothing more to show stands for its only try. */
const triesOf = (test) => test.tries ?? [test];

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

const BASE = 31;
const ZERO = "=".charCodeAt(0);
const LAST_ZERO = "]".charCodeAt(0);

/** Reads the numbers that packed_tests.cpp wrote. */
class Numbers {
  #text;
  #at = 0;

  constructor(text) {
    this.#text = text;
  }

  get done() {
    return this.#at >= this.#text.length;
  }

  next() {
    for (let number = 0, weight = 1; ; weight *= BASE) {
      const code = this.#text.charCodeAt(this.#at++);
      if (!(code < LAST_ZERO)) return number + (code - LAST_ZERO) * weight;
      number += (code - ZERO) * weight;
    }
  }
}

function readTests(run) {
  const tests = [];
  const starts = [""]; // Of the latest id, by their number of words.
  for (const job of run.jobs) {
    for (let numbers = new Numbers(job.tests), index = 0; !numbers.done; index += 1) {
      let length = numbers.next();
      for (const end = length + numbers.next(); length < end; length += 1) {
        starts[length + 1] = starts[length] + run.words[numbers.next()];
      }
      const tries = job.tries[index]?.map((each) => readTry(run, each));
      tests.push(readTest(run, starts[length] + job.suffix, numbers, tries));
    }
  }
  return tests;
}

function readTest(run, label, numbers, tries) {
  const outcome = OUTCOMES[numbers.next()];
  const duration = numbers.next();
  const attempt = run.attempts.get(numbers.next() - 1);
  const message = run.texts[numbers.next()];
  const test = { label, status: outcome, outcome, duration, attempt, message, tries };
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
