// Draws where the first packet's time went.

const PARTS = [
  ["textMs", "Text", "server", "Waiting for enough text, and preparing it"],
  ["queueMs", "Queue", "server", "Waiting for the model's stages"],
  ["lmMs", "Model", "server", "The model's first step"],
  ["decodeMs", "Decode", "server", "Making the first samples"],
  ["transportMs", "Transport", "server", "Hops between stages, and encoding"],
  ["networkMs", "Network", "page", "The round trip, less the server's parts"],
  ["playerMs", "Player", "page", "The low watermark, earlier speech, and the audio device"],
];

const format = (ms) => `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

export class Waterfall {
  #total;
  #rows;

  constructor(list, total) {
    this.#total = total;
    this.#rows = PARTS.map(([key, label, where, title]) => {
      const row = add(list, "li", { className: where, title });
      add(add(row, "span", { textContent: `${label} ` }), "small", { textContent: where });
      const bar = add(add(row, "div", { className: "track" }), "div", { className: "bar" });
      return { key, bar, time: add(row, "span", { className: "time", textContent: "–" }) };
    });
  }

  show(parts) {
    const totalMs = this.#rows.reduce((sum, { key }) => sum + parts[key], 0);
    let atMs = 0;
    for (const { key, bar, time } of this.#rows) {
      bar.style.marginLeft = `${(100 * atMs) / totalMs}%`;
      bar.style.width = `max(2px, ${(100 * parts[key]) / totalMs}%)`;
      time.textContent = format(parts[key]);
      atMs += parts[key];
    }
    this.#total.textContent = format(totalMs);
  }
}
