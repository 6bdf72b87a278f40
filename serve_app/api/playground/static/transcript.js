// Shows the words, and lights each as it is said.

const MOST_SHOWN = 2000;
const MOST_STRUCK_CHARS = 400;

export class Transcript {
  #box;
  #coming = [];
  #lit = null;

  constructor(box) {
    this.#box = box;
  }

  add(words) {
    for (const { text, spoken, startMs } of words) {
      const span = document.createElement("span");
      span.textContent = text;
      span.title = spoken;
      this.#box.append(span, " ");
      this.#coming.push({ span, startMs });
    }
    while (this.#box.childElementCount - this.#coming.length > MOST_SHOWN) {
      this.#box.firstChild.remove();
    }
  }

  strikeOut(text) {
    const textContent = text.length > MOST_STRUCK_CHARS ? `${text.slice(0, MOST_STRUCK_CHARS)}…` : text;
    this.#box.append(Object.assign(document.createElement("s"), { textContent }), " ");
  }

  show(heardMs) {
    while (this.#coming.length && this.#coming[0].startMs <= heardMs) {
      this.#light(this.#coming.shift().span);
    }
  }

  // Nothing is being said now.
  dim() {
    if (this.#lit) this.#lit.className = "said";
    this.#lit = null;
  }

  dropFrom(ms) {
    while (this.#coming.at(-1)?.startMs >= ms) this.#coming.pop().span.remove();
  }

  dropUnsaid() {
    this.dropFrom(-Infinity);
    this.dim();
  }

  clear() {
    this.dropUnsaid();
    this.#box.replaceChildren();
  }

  #light(span) {
    this.dim();
    this.#lit = span;
    span.className = "now";
    // scrollIntoView would move the page too.
    const { scrollTop, clientHeight } = this.#box;
    if (span.offsetTop + span.offsetHeight > scrollTop + clientHeight) {
      this.#box.scrollTop = span.offsetTop - clientHeight / 3;
    }
  }
}
