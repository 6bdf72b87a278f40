// Draws the buffer's recent level, its watermarks and its underruns.

import { HIGH_MS, LOW_MS } from "./speaker.js";

export const STEP_MS = 50;
const [WIDTH, HEIGHT] = [240, 100]; // The view box, at one unit a step.
const TOP_MS = 60000;

// Logarithmic, so that both watermarks can be seen.
const scale = (ms) => Math.log1p(Math.min(ms, TOP_MS) / LOW_MS);
const y = (ms) => (HEIGHT * (1 - scale(ms) / scale(TOP_MS))).toFixed(1);

export class Chart {
  #svg;
  #steps = Array(WIDTH + 1).fill({ ms: 0 });
  #underruns = 0;

  constructor(svg) {
    this.#svg = svg;
    this.#draw("low", `M0 ${y(LOW_MS)}H${WIDTH}`);
    this.#draw("high", `M0 ${y(HIGH_MS)}H${WIDTH}`);
  }

  step(ms, underruns) {
    if (!ms && this.#steps.every((step) => !step.ms)) return;
    this.#steps = [...this.#steps.slice(1), { ms, ranDry: underruns > this.#underruns }];
    this.#underruns = underruns;
    const points = this.#steps.map((step, x) => `${x} ${y(step.ms)}`).join("L");
    this.#draw("level", `M-2 ${HEIGHT + 2}L${points}h2V${HEIGHT + 2}`);
    this.#draw("dry", this.#steps.map((step, x) => (step.ranDry ? `M${x} 0V${HEIGHT}` : "")).join(""));
  }

  #draw(id, path) {
    this.#svg.getElementById(id).setAttribute("d", path);
  }
}
