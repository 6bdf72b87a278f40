// Follows a text box, and gives the speaker each word once, when the caret has left it.

const REST_MS = 2000;
const UNSPACED = "\\u3001-\\u30ff\\u3400-\\u9fff\\uff00-\\uffef"; // Each of these is a word.
const TOKENS = new RegExp(`(?<word>[^\\s${UNSPACED}]+)|[^]`, "gu");
const CLOSING = /[.,;:!?…"'”’)]+$/u;
const NEW = Symbol("typed, and not yet given");

const bare = (word) => word.replace(CLOSING, "");

export class Typist {
  #box;
  #say;
  #timer;
  #text = "";
  #marks = []; // For each character: NEW, or the word in which it was given, or nothing.
  #replacedFrom = Infinity;

  constructor(box, say, isOn) {
    [this.#box, this.#say] = [box, say];
    const follow = (inputType) => (isOn() ? this.#follow(inputType) : this.forget());
    box.addEventListener("beforeinput", (event) => event.isComposing || this.#prepare(event.inputType));
    box.addEventListener("compositionstart", () => this.#prepare());
    box.addEventListener("compositionend", () => follow());
    box.addEventListener("input", (event) => event.isComposing || follow(event.inputType));
  }

  forget() {
    clearTimeout(this.#timer);
    this.#text = this.#box.value;
    this.#marks = Array(this.#text.length).fill(null);
  }

  // The typist has stopped, so the word at the caret is whole too.
  rest() {
    clearTimeout(this.#timer);
    this.#say(this.#take(-1), true);
  }

  #prepare(inputType) {
    const { value, selectionStart, selectionEnd } = this.#box;
    if (value !== this.#text) this.forget(); // The page or the browser has filled it in.
    const isReplacing = selectionStart < selectionEnd && inputType !== "insertFromDrop";
    this.#replacedFrom = isReplacing ? selectionStart : Infinity;
  }

  #follow(inputType = "") {
    const [before, after, caret] = [this.#text, this.#box.value, this.#box.selectionEnd];
    const shorter = Math.min(before.length, after.length);
    let [head, tail] = [0, 0]; // What the edit left alone. It ends at the caret.
    const mostTail = Math.min(shorter, after.length - caret);
    while (tail < mostTail && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
    const mostHead = Math.min(shorter - tail, this.#replacedFrom);
    while (head < mostHead && before[head] === after[head]) head++;
    const added = Array(after.length - head - tail).fill(inputType.startsWith("history") ? null : NEW);
    this.#marks = this.#marks.slice(0, head).concat(added, this.#marks.slice(before.length - tail));
    this.#text = after;
    this.#replacedFrom = Infinity;

    if (inputType === "insertFromPaste" || inputType === "insertFromDrop") return this.rest();
    const text = this.#take(caret);
    if (text) this.#say(text);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.rest(), REST_MS);
  }

  // Every word that has a new character, but for the one that is being typed.
  #take(caret) {
    const marks = this.#marks;
    let taken = "";
    for (const { 0: token, index: start, groups: { word } } of this.#text.matchAll(TOKENS)) {
      const end = start + token.length;
      const own = marks.slice(start, end);
      if (!own.includes(NEW) || (word && start < caret && caret <= end)) continue;
      marks.fill(token, start, end);
      // It was rubbed out in part and typed as before, or it has only gained a full stop.
      if (own.some((mark) => typeof mark === "string" && bare(mark) === bare(token))) continue;
      taken += word && marks[end] !== NEW ? `${word} ` : token;
    }
    return taken;
  }
}
