// Turns text into utterances on the link, one at a time, and hands their audio to the player.

import { firstPassage, hasSpeech } from "./passages.js";
import { HIGH_MS, SAMPLE_RATE } from "./player.js";

const REPORT_EVERY_MS = 200;
const MAX_RETRIES = 5;

export class Speaker {
  onWords = () => {}; // With times on the player's clock.
  onFirstPacket = () => {};
  onProblem = () => {};
  #link;
  #player;
  #options;
  #unsent = "";
  #isComplete = false; // No text is expected after #unsent.
  #turn = null;
  #numCancelled = 0; // Turns whose `done` has yet to come.
  #isMidText = false; // The last turn was a passage of a longer text.
  #untimed = []; // Turns whose first sample has yet to be played.
  #reportedAt = 0;
  #numRetries = 0;

  constructor(link, player, options) {
    [this.#link, this.#player, this.#options] = [link, player, options];
    link.onEvent = (event) => this.#take(event);
    link.onAudio = (buffer) => this.#play(buffer);
    link.onDrop = () => this.#recover();
  }

  get isAwaitingText() { return Boolean(this.#turn) && !this.#isOwed; }
  get isBusy() { return Boolean(this.#turn) || hasSpeech(this.#unsent); }
  get #isOwed() { return this.#turn.isFinal || this.#turn.numFlushes > 0; }

  say(text, isComplete = false) {
    this.#unsent += text;
    this.#isComplete = isComplete;
    this.advance();
  }

  flush() {
    const turn = this.#turn;
    if (!turn || turn.isFinal || turn.flushedTo === turn.text.length) return;
    turn.flushedTo = turn.text.length;
    turn.numFlushes++;
    this.#link.send({ flush: {} });
  }

  stop() {
    this.#player.clear();
    if (this.#turn) {
      this.#link.send({ cancel: {} });
      this.#numCancelled++;
    }
    this.#untimed = [];
    this.#abandon();
  }

  // Does whatever has become possible.
  advance() {
    this.#timeFirstSound();
    if (!this.#link.isOpen) return;
    if (!this.#turn && this.#player.bufferedMs < HIGH_MS && hasSpeech(this.#unsent)) this.#start();
    const turn = this.#turn;
    if (!turn) return;
    if (!turn.isFinal) this.#sendText(turn);
    if (turn.heardAt && performance.now() - this.#reportedAt >= REPORT_EVERY_MS) {
      this.#reportedAt = performance.now();
      this.#link.send({ playback: { bufferedMs: Math.round(this.#player.bufferedMs) } });
    }
  }

  #start() {
    const isWhole = this.#isComplete || firstPassage(this.#unsent) !== this.#unsent;
    const textArrival = isWhole ? "TEXT_ARRIVAL_WHOLE" : "TEXT_ARRIVAL_LIVE";
    const fixed = { wordTimings: true, sampleRate: SAMPLE_RATE, textArrival };
    this.#link.send({ start: { ...this.#options(), ...fixed } });
    this.#turn = {
      text: "",
      sentAt: performance.now(),
      offsetMs: this.#player.queuedMs,
      numFlushes: 0,
      isFlowing: this.#isMidText,
    };
  }

  #sendText(turn) {
    const text = firstPassage(this.#unsent);
    this.#unsent = this.#unsent.slice(text.length);
    turn.text += text;
    if (text) this.#link.send({ text });
    this.#isMidText = hasSpeech(this.#unsent);
    turn.isFinal = this.#isComplete || this.#isMidText;
    if (turn.isFinal) this.#link.send({ finalize: {} });
  }

  #play(buffer) {
    const turn = this.#turn;
    if (this.#numCancelled || !turn) return;
    turn.heardAt ??= performance.now();
    this.#numRetries = 0;
    // Until a flush or a finalize the server may be waiting for the typist, which is no underrun.
    this.#player.push(buffer, turn.isFlowing);
    turn.isFlowing = this.#isOwed;
    this.advance();
  }

  #take(event) {
    const turn = this.#turn;
    if (this.#numCancelled) {
      if (event.done) this.#numCancelled--;
    } else if (event.error) {
      // A passage with nothing to say, such as a block of code, does not end the text.
      const isEmpty = turn?.isStarted && event.error.status === "INVALID_ARGUMENT";
      // Text that found no room is sent again when the link reconnects, which is after the hint.
      const foundNoRoom = event.error.retryAfterMs && turn?.isStarted && !turn.heardAt;
      if (foundNoRoom && this.#numRetries++ < MAX_RETRIES) return;
      if (isEmpty) this.#turn = null;
      else this.#abandon();
      if (!this.isBusy) this.onProblem(describe(event.error));
    } else if (event.started) {
      turn.isStarted = true;
    } else if (event.words) {
      this.onWords(event.words.words.map((word) => ({
        ...word,
        startMs: turn.offsetMs + word.startMs,
        endMs: turn.offsetMs + word.endMs,
      })));
    } else if (event.firstPacket) {
      turn.parts = event.firstPacket;
      this.#untimed.push(turn);
    } else if (event.flushed) {
      turn.numFlushes--;
      turn.isFlowing = false;
    } else if (event.done) {
      if (event.done.reason === "REASON_TRUNCATED") this.onProblem("The model cut the speech short.");
      this.#turn = null;
      this.advance();
    }
  }

  #recover() {
    const turn = this.#turn;
    this.#numCancelled = 0;
    if (turn?.heardAt) {
      this.#abandon();
      this.onProblem("The connection dropped in mid-speech, and the rest was not said.");
    } else if (turn) {
      this.#unsent = turn.text + this.#unsent; // None of it was heard, so it can be sent again.
      this.#turn = null;
    }
  }

  #abandon() {
    this.#turn = null;
    this.#unsent = "";
    this.#isMidText = false;
    this.#numRetries = 0;
  }

  #timeFirstSound() {
    const { playedMs, latencyMs } = this.#player;
    while (this.#untimed.length && playedMs > this.#untimed[0].offsetMs) {
      const { parts, sentAt, heardAt, offsetMs } = this.#untimed.shift();
      const serverMs = Object.values(parts).reduce((sum, ms) => sum + ms, 0);
      const playedAt = performance.now() - (playedMs - offsetMs);
      this.onFirstPacket({
        ...parts,
        networkMs: Math.max(0, heardAt - sentAt - serverMs),
        playerMs: Math.max(0, playedAt - heardAt) + latencyMs,
      });
    }
  }
}

function describe({ status, message, retryAfterMs }) {
  const advice = retryAfterMs ? ` Try again in ${Math.ceil(retryAfterMs / 1000)} s.` : "";
  return `The server said: ${message} (${status}).${advice}`;
}
