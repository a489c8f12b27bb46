// A lane per GPU or CPU slot and a bar per attempt. It is a canvas, since a run can have 100,000 of them.
"use strict";

/** By the CSS colour that each kind of bar has. */
const BAR_KINDS = { job: "job", steal: "stolen tail", retry: "retry", lost: "interrupted" };

const AXIS_HEIGHT = 26;
const NODE_GAP = 10;
const NAME_ROW = 22;
const RIGHT_MARGIN = 14;
const TICK_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500]
  .concat([1, 2, 5, 10, 15, 30].map((seconds) => seconds * 1000))
  .concat([1, 2, 5, 10, 15, 30, 60, 120, 240, 720, 1440].map((minutes) => minutes * 60000));

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function kindOf(attempt) {
  if (attempt.interrupted) return "lost";
  return attempt.purpose in BAR_KINDS ? attempt.purpose : "job";
}

/** Paints the lanes, and knows which moment and lane lie at a point. */
class Chart {
  constructor(canvas, run) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    this.lanes = run.lanes;
    this.faults = run.faults;
    this.end = Math.max(run.duration * 1000, 1);
    this.from = 0;
    this.to = this.end;
    this.laneHeight = clamp(Math.floor(620 / run.lanes.length), 3, 28);
  }

  /** Where the nodes' names do not fit beside their lanes, each gets a row above them. */
  #layOut(font) {
    this.context.font = font;
    const widest = (key) => Math.max(...this.lanes.map((lane) => this.context.measureText(lane[key]).width));
    this.right = this.canvas.clientWidth - RIGHT_MARGIN;
    this.namesAbove = widest("node") > this.right / 6;
    this.nodeWidth = this.namesAbove ? 0 : widest("node") + 12;
    this.laneWidth = this.laneHeight >= 11 ? widest("name") + 10 : 0;
    this.left = 14 + this.nodeWidth + this.laneWidth;

    let y = AXIS_HEIGHT - (this.namesAbove ? 2 : NODE_GAP);
    this.lanes.forEach((lane, index) => {
      lane.opensNode = lane.node !== this.lanes[index - 1]?.node;
      lane.y = y + (!lane.opensNode ? 0 : this.namesAbove ? NAME_ROW : NODE_GAP);
      y = lane.y + this.laneHeight;
    });
    this.height = y + NODE_GAP;
    this.canvas.style.height = `${this.height}px`;
  }

  x(time) {
    return this.left + ((time - this.from) / (this.to - this.from)) * (this.right - this.left);
  }

  timeAt(x) {
    return this.from + ((x - this.left) / (this.right - this.left)) * (this.to - this.from);
  }

  /** `band` is a pair of times that the reader is dragging over. */
  paint(chosen, band) {
    const { canvas, context } = this;
    const style = getComputedStyle(canvas);
    const font = `11px ${style.fontFamily}`;
    this.#layOut(font);
    // Browsers refuse a canvas of more than about 16,000 pixels a side.
    const scale = Math.min(devicePixelRatio, 16000 / this.height);
    canvas.width = canvas.clientWidth * scale;
    canvas.height = this.height * scale;
    context.scale(scale, scale);
    const colours = {};
    this.colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
    context.font = font;
    context.textBaseline = "middle";

    for (const lane of this.lanes) this.#fill("idle", this.from, this.to, lane.y, this.#barHeight);
    this.#paintAxis();
    this.#paintNames();
    for (const lane of this.lanes) {
      for (const attempt of lane.attempts) this.#paintBar(attempt, lane.y, attempt === chosen);
    }
    for (const fault of this.faults) this.#paintFault(fault);
    context.globalAlpha = 0.25;
    if (band) this.#fill("accent", Math.min(...band), Math.max(...band), 0, this.height);
  }

  get #barHeight() {
    return this.laneHeight - (this.laneHeight > 8 ? 2 : 1);
  }

  #fill(colour, from, to, y, height, gap = 0) {
    const [left, right] = [Math.max(this.x(from), this.left), Math.min(this.x(to), this.right)];
    if (right < left) return;
    this.context.fillStyle = this.colour(colour);
    this.context.fillRect(left, y, Math.max(right - left - gap, 1), height);
  }

  /** Shortens the text from its start, since paths differ at their end. */
  #write(colour, text, x, y, room) {
    const fits = (candidate) => this.context.measureText(candidate).width <= room;
    let kept = text.slice(-Math.ceil(room / 4));
    const shown = () => (kept === text ? text : `…${kept}`);
    while (kept.length > 3 && !fits(shown())) kept = kept.slice(1);
    this.context.fillStyle = this.colour(colour);
    if (fits(shown())) this.context.fillText(shown(), x, y);
  }

  #paintNames() {
    for (const lane of this.lanes) {
      const y = lane.y + Math.max(this.#barHeight / 2, 4) + 0.5;
      if (lane.opensNode) this.#write("ink", lane.node, 14, this.namesAbove ? lane.y - 9 : y, this.right - 14);
      if (this.laneWidth) this.#write("muted", lane.name, 14 + this.nodeWidth, y, this.laneWidth * 2);
    }
  }

  #paintAxis() {
    const shortest = this.timeAt(this.left + 90) - this.from;
    const step = TICK_STEPS.find((each) => each >= shortest) ?? Math.ceil(shortest);
    for (let time = Math.ceil(this.from / step) * step; time <= this.to; time += step) {
      const x = Math.round(this.x(time));
      const label = formatMoment(time);
      this.context.fillStyle = this.colour("line");
      this.context.fillRect(x, 8, 1, this.height - NODE_GAP - 8);
      const fits = x + 4 + this.context.measureText(label).width <= this.right + RIGHT_MARGIN;
      if (fits) this.#write("muted", label, x + 4, 14, this.right);
    }
  }

  #paintBar(attempt, y, isChosen) {
    const { start, end } = attempt;
    if (end < this.from || start > this.to) return;
    const height = this.#barHeight;
    const kind = kindOf(attempt);
    this.#fill(kind, start, end, y, height, 1);
    if (attempt.startup) this.#fill("startup", start, Math.min(start + attempt.startup, end), y, height);
    for (const moment of attempt.failures) this.#paintFailure(moment, y + height);

    const [left, right] = [Math.max(this.x(start), this.left), Math.min(this.x(end), this.right)];
    if (height >= 11 && right - left > 44) {
      const name = attempt.job.file.split("/").pop().replace(/^test_|\.py$/g, "") + attempt.job.suffix;
      this.#write("ink", name, left + 4, y + height / 2, right - left - 8);
    }
    // The pale fills alone would not stand out from an idle lane.
    if (isChosen || (height >= 6 && right - left >= 4)) {
      this.context.strokeStyle = this.colour(isChosen ? "ink" : "edge");
      this.context.lineWidth = isChosen ? 2 : 1;
      this.context.strokeRect(left + 0.5, y + 0.5, Math.max(right - left - 2, 1), height - 1);
    }
  }

  /** A triangle that stands on `bottom` and ends at the moment, so that it stays within its bar. */
  #paintFailure(moment, bottom) {
    if (moment < this.from || moment > this.to) return;
    const { context } = this;
    const size = clamp(this.#barHeight / 3, 3, 7);
    const x = this.x(moment) - 1;
    context.beginPath();
    context.moveTo(x, bottom);
    context.lineTo(x - size * 0.7, bottom - size);
    context.lineTo(x - size * 1.4, bottom);
    context.fillStyle = this.colour("failed");
    context.fill();
  }

  #paintFault({ node, device, at }) {
    const isHit = (lane) => !device || lane.name.split(".")[0] === `GPU ${device.index}`;
    const width = this.timeAt(this.left + 3) - this.from;
    for (const lane of this.lanes.filter((each) => each.node === node && isHit(each))) {
      this.#fill("error", at * 1000, at * 1000 + width, lane.y - 1, this.laneHeight);
    }
  }
}
