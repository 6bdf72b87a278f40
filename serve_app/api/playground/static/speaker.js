// The text that waits to be spoken, and what is in its way. It is kept until it is said or stopped.

export const LOW_MS = 80; // Playback starts, or starts again, with this much.
export const HIGH_MS = 8000; // Above this, no new utterance is started.
const RETRY_MS = 1000;
const NOTICEABLE_OUTAGE_MS = 500;
const NOTICEABLE_BLOCK_MS = 2000;
const OF_THE_SETTINGS = ["INVALID_ARGUMENT", "NOT_FOUND", "UNAUTHENTICATED", "PERMISSION_DENIED"];

export class Speaker {
  onWords = () => {}; // With times on the player's clock.
  onFirstPacket = () => {};
  onCut = () => {}; // With the time from which the words that came have no audio.
  onUnsaid = () => {}; // With text that the server will never say.
  #player;
  #options;
  #turns = []; // One utterance each. Only the first can have a `speech`.
  #untimed = []; // Turns whose first sample has yet to be played.
  #retryAt = 0;
  #blockedAt = Infinity;
  // Each notice lasts as long as its cause.
  #ofSettings = ""; // Until they change, or are accepted.
  #ofWaiting = ""; // Until sound comes, or no text waits.
  #ofSilence = ""; // Until words come.
  #ofLoss = ""; // Until the next Speak or Stop.

  constructor(player, options) {
    [this.#player, this.#options] = [player, options];
    player.onEvent = (event, offsetMs) => this.#take(event, offsetMs);
    player.onError = (error) => this.#recover(error);
  }

  get isAwaitingText() { return Boolean(this.#turns[0]?.speech?.awaitsText); }
  get isBusy() { return this.#turns.some((turn) => turn.text.trim()); }

  get notice() {
    const isResuming = this.#turns[0]?.speech?.outageMs > NOTICEABLE_OUTAGE_MS;
    if (isResuming) return "The connection was lost. Your text is kept, and speech will go on.";
    if (performance.now() - this.#blockedAt > NOTICEABLE_BLOCK_MS) {
      return "The browser plays no sound. Press Speak, or check your audio device.";
    }
    const obstacle = this.#ofSettings || this.#ofWaiting;
    if (obstacle) return this.isBusy ? `${obstacle} Your text is kept.` : obstacle;
    return this.#ofLoss || this.#ofSilence;
  }

  say(text, isComplete = false) {
    if (this.#turns.at(-1)?.isComplete !== false) this.#turns.push({ text: "" });
    const turn = this.#turns.at(-1);
    turn.text += text;
    turn.isComplete = isComplete;
    turn.speech?.send(text);
    if (isComplete) turn.speech?.finalize();
    this.advance();
  }

  stop() {
    this.#player.interrupt();
    this.#turns = [];
    this.#untimed = [];
    this.#retryAt = 0;
    this.#ofWaiting = this.#ofSilence = this.#ofLoss = "";
  }

  // Options are fixed for an utterance, so the next word starts a new one.
  changeSettings() {
    this.#ofSettings = "";
    this.#retryAt = 0;
    if (this.#turns[0]?.speech) this.#turns[0].isOutdated = true;
    if (this.#turns.at(-1)?.speech) this.say("", true);
    this.advance();
  }

  // Does whatever has become possible.
  advance() {
    this.#timeFirstSound();
    const isBlocked = this.#player.isBlocked && this.#player.bufferedMs;
    this.#blockedAt = isBlocked ? Math.min(this.#blockedAt, performance.now()) : Infinity;
    while (this.#turns[0]?.isComplete && !this.#turns[0].text.trim()) this.#turns.shift();
    if (!this.isBusy) this.#ofWaiting = "";
    const [turn] = this.#turns;
    if (!turn || turn.speech || !turn.text.trim()) return;
    if (performance.now() < this.#retryAt || this.#player.bufferedMs >= HIGH_MS) return;
    const textArrival = turn.isComplete ? "whole" : "live";
    turn.speech = this.#player.stream({ ...this.#options(), textArrival });
    turn.sentAt = performance.now();
    turn.speech.send(turn.text);
    if (turn.isComplete) turn.speech.finalize();
  }

  #take({ started, audio, words, firstPacket, done }, offsetMs) {
    const [turn] = this.#turns;
    if (started) {
      this.#ofSettings = "";
    } else if (audio) {
      turn.heardAt ??= performance.now();
      this.#ofWaiting = "";
    } else if (words) {
      this.#ofSilence = "";
      this.onWords(words.words.map((word) => ({ ...word, startMs: offsetMs + word.startMs })));
    } else if (firstPacket) {
      this.#untimed.push({ ...turn, parts: firstPacket, offsetMs });
    } else if (done) {
      if (done.reason === "REASON_TRUNCATED") this.#ofLoss = "The model cut the speech short.";
      const { words, started } = turn.speech; // A recorded phrase has no words.
      if (!words.length && !started.fallback) this.#ofSilence = "The server found no words to say in that text.";
      this.#turns.shift();
      this.advance();
    }
  }

  #recover({ status, message, retryAfterMs }) {
    const [{ speech, text, isComplete, isOutdated }] = this.#turns;
    const rest = unspoken(speech, text);
    const cause = `${message} (${status}).`;
    this.#turns[0] = { text: rest, isComplete };
    this.#ofWaiting = "";
    this.onCut(this.#player.queuedMs);
    if (!rest.trim()) return;
    if (status === "UNAVAILABLE" || retryAfterMs) {
      this.#ofWaiting = `Waiting: ${cause}`;
      this.#retryAt = performance.now() + Math.max(RETRY_MS, retryAfterMs ?? 0) * (1 + Math.random() / 4);
    } else if (!speech.started && OF_THE_SETTINGS.includes(status)) {
      if (isOutdated) return; // They have changed since.
      this.#ofSettings = `Change the settings: ${cause}`;
      this.#retryAt = Infinity;
    } else {
      this.#ofLoss = `The text struck out below was not said: ${cause}`;
      this.#turns.shift();
      this.onUnsaid(rest);
    }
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

// What follows the last word whose audio has come. In doubt, a word is said twice and not lost.
function unspoken({ words, receivedMs }, text) {
  let cursor = 0;
  for (const word of words.filter(({ endMs }) => endMs <= receivedMs + 1)) {
    const at = text.indexOf(word.text, cursor);
    if (at >= 0) cursor = at + word.text.length;
  }
  return text.slice(cursor);
}
