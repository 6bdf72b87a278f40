// Follows a text box and gives the speaker whole words: the server would say half of one.

import { hasSpeech } from "./passages.js";

const PAUSE_MS = 600;
const REST_MS = 2000;
const WORD_BREAK = /[\s，。、；：！？]/u;
const SENTENCE_END = /\D[.!?…]["”’)]?$/u;

export class Typist {
  #box;
  #speaker;
  #timers = [];
  #editFrom = 0;
  // What has been typed and not yet given to the speaker.
  #from = 0;
  #to = 0;

  constructor(box, speaker, isOn) {
    [this.#box, this.#speaker] = [box, speaker];
    box.addEventListener("beforeinput", (event) => {
      if (!event.isComposing) this.#editFrom = box.selectionStart;
    });
    box.addEventListener("compositionstart", () => {
      this.#editFrom = box.selectionStart;
      this.#timers.forEach(clearTimeout);
    });
    box.addEventListener("compositionend", () => isOn() && this.#follow("insertText"));
    box.addEventListener("input", (event) => {
      if (isOn() && !event.isComposing) this.#follow(event.inputType ?? "");
    });
  }

  forget() {
    this.#timers.forEach(clearTimeout);
    this.#from = this.#to = this.#box.selectionEnd;
  }

  #follow(inputType) {
    const caret = this.#box.selectionEnd;
    const isDrop = inputType === "insertFromDrop"; // It lands away from the caret, selected.
    const start = Math.min(isDrop ? this.#box.selectionStart : this.#editFrom, caret);
    const isInsertion = inputType.startsWith("insert");
    if (start < this.#from || start > this.#to) this.#from = start;
    // A word that is corrected, or finished after a rest, is said whole.
    if (isInsertion && hasSpeech(this.#box.value.charAt(start))) {
      this.#from = Math.min(this.#from, this.#wordStart(start));
    }
    if (inputType.startsWith("history")) this.#from = caret;
    this.#to = caret;

    this.#timers.forEach(clearTimeout);
    if (inputType === "insertFromPaste" || isDrop) return this.#give(caret, true);
    this.#give(this.#wordStart(caret));
    this.#timers = [
      setTimeout(() => this.#pause(), PAUSE_MS),
      setTimeout(() => this.#give(this.#to, true), REST_MS),
    ];
  }

  #pause() {
    if (SENTENCE_END.test(this.#box.value.slice(this.#from, this.#to))) this.#give(this.#to);
    this.#speaker.flush();
  }

  #give(end, isComplete = false) {
    const text = this.#box.value.slice(this.#from, end);
    this.#from = Math.max(this.#from, end);
    if (text || isComplete) this.#speaker.say(isComplete && text ? `${text} ` : text, isComplete);
  }

  #wordStart(at) {
    const text = this.#box.value;
    // Ideographs have no spaces between them, and those already said are not said again.
    const isInWord = (i) =>
      !WORD_BREAK.test(text[i]) && (i >= this.#from || text[i] < "\u2e80");
    while (at > 0 && isInWord(at - 1)) at--;
    return at;
  }
}
