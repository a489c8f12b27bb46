// The timeline under a pointer and a keyboard.
"use strict";

const PURPOSES = {
  rest: "continued in a new process",
  steal: "stolen tail",
  retry: "retry",
  repeat: "repetition",
  behind: "failure tried behind the earlier tests",
};

function describeAttempt(attempt) {
  const facts = [
    attempt.job.file + attempt.job.suffix,
    attempt.place,
    `${formatDuration(attempt.end - attempt.start)} from ${formatDuration(attempt.start)}`,
    counted(attempt.tests, "test"),
    attempt.red && `${attempt.red} red`,
    PURPOSES[attempt.purpose],
    attempt.interrupted && "interrupted",
    attempt.memory && `${attempt.memory} of device memory`,
  ];
  return facts.filter(Boolean).join(" · ");
}

class Timeline {
  #chart;
  #lane = 0;
  #chosen = null;
  #dragStart = null;

  constructor(run) {
    const canvas = find("#timeline canvas");
    find("#timeline").hidden = false;
    this.#chart = new Chart(canvas, run);
    this.#showLegend(run);

    canvas.addEventListener("pointerdown", (event) => {
      this.#dragStart = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.#onMove(event));
    canvas.addEventListener("pointerup", (event) => this.#onRelease(event));
    canvas.addEventListener("pointercancel", () => (this.#dragStart = null));
    canvas.addEventListener("pointerleave", () => this.#choose(null));
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
    find("#unzoom").addEventListener("click", () => {
      this.#zoom(0, Infinity);
      canvas.focus();
    });
    // Painting may change the height, which an observer must not do at once.
    new ResizeObserver(() => requestAnimationFrame(() => this.paint())).observe(canvas);
    view.watch(["zoom"], () => this.#followZoom());
  }

  paint(band) {
    this.#chart.paint(this.#chosen, band);
    const status = this.#chosen ? printable(describeAttempt(this.#chosen)) : find("#timeline-help").textContent;
    Object.assign(find("#timeline-status"), { textContent: status, className: this.#chosen ? "" : "muted" });
  }

  #showLegend(run) {
    const attempts = [...run.attempts.values()];
    const kinds = new Set(attempts.map(kindOf));
    const entries = Object.entries(BAR_KINDS).filter(([kind]) => kinds.has(kind));
    entries.push(["start-up", "start-up"], ["idle", "idle"]);
    if (attempts.some((attempt) => attempt.red)) entries.push(["red", "failure"]);
    if (run.faults.length) entries.push(["fault", "fault"]);
    for (const [kind, name] of entries) find("#legend").append(element("li", {}, span(`swatch ${kind}`), name));
  }

  #choose(attempt) {
    if (attempt === this.#chosen) return;
    this.#chosen = attempt;
    this.#chart.canvas.style.cursor = attempt ? "pointer" : "";
    this.paint();
  }

  #open() {
    if (this.#chosen) view.follow({ attempt: this.#chosen.id });
  }

  /** A span of at least 20 ms within the run. */
  #fitted(from, to) {
    const { end } = this.#chart;
    const length = clamp(to - from, Math.min(20, end), end);
    const start = clamp(from, 0, end - length);
    return [start, start + length];
  }

  #zoom(from, to) {
    const fitted = this.#fitted(from, to);
    view.change({ zoom: fitted[1] - fitted[0] < this.#chart.end ? fitted.map(Math.round).join("-") : "" });
  }

  #followZoom() {
    const chart = this.#chart;
    const [, from = 0, to = Infinity] = view.get("zoom").match(/^(\d+)-(\d+)$/) ?? [];
    [chart.from, chart.to] = this.#fitted(Number(from), Number(to));
    find("#unzoom").hidden = chart.to - chart.from === chart.end;
    this.paint();
  }

  /** The times between the start of a drag and `x`, unless it is no more than a click. */
  #bandTo(x) {
    if (this.#dragStart === null || Math.abs(x - this.#dragStart) < 5) return null;
    return [this.#dragStart, x].map((each) => this.#chart.timeAt(each));
  }

  #onMove({ offsetX: x, offsetY: y }) {
    const chart = this.#chart;
    const band = this.#bandTo(x);
    if (band) return this.paint(band);
    const index = chart.lanes.findIndex((lane) => y >= lane.y && y < lane.y + chart.laneHeight);
    if (index < 0 || x < chart.left) return this.#choose(null);
    this.#lane = index;
    const isUnder = ({ start, end }) => x >= chart.x(start) && x <= chart.x(end) + 1;
    this.#choose(chart.lanes[index].attempts.findLast(isUnder) ?? null);
  }

  #onRelease(event) {
    const band = this.#bandTo(event.offsetX);
    this.#dragStart = null;
    if (band) return this.#zoom(Math.min(...band), Math.max(...band));
    this.#onMove(event);
    this.#open();
  }

  #onKey(event) {
    const { from, to } = this.#chart;
    const zoomBy = (factor) => {
      const middle = this.#chosen ? (this.#chosen.start + this.#chosen.end) / 2 : (from + to) / 2;
      this.#zoom(middle - ((to - from) * factor) / 2, middle + ((to - from) * factor) / 2);
    };
    const action = {
      ArrowLeft: () => this.#stepAlong(-1),
      ArrowRight: () => this.#stepAlong(1),
      ArrowUp: () => this.#stepAcross(-1),
      ArrowDown: () => this.#stepAcross(1),
      Enter: () => this.#open(),
      "+": () => zoomBy(0.5),
      "-": () => zoomBy(2),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  #stepAlong(step) {
    if (!this.#chosen) return this.#stepAcross(1);
    const { attempts } = this.#chart.lanes[this.#lane];
    const next = attempts[attempts.indexOf(this.#chosen) + step] ?? this.#chosen;
    const { from, to } = this.#chart;
    this.#choose(next);
    if (next.end < from || next.start > to) this.#zoom(next.start, next.start + to - from);
  }

  #stepAcross(step) {
    const { lanes, from } = this.#chart;
    const time = this.#chosen?.start ?? from;
    for (let index = this.#chosen ? this.#lane + step : 0; lanes[index]; index += this.#chosen ? step : 1) {
      const { attempts } = lanes[index];
      if (attempts.length === 0) continue;
      this.#lane = index;
      return this.#choose(attempts.find((attempt) => attempt.end > time) ?? attempts.at(-1));
    }
  }
}
