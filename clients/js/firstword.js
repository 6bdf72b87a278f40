// Firstword's client for browsers and Node. `npm run types` checks it, and writes firstword.d.ts.

/** @typedef {import("./protocol.js").Options} Options */
/** @typedef {import("./protocol.js").Started} Started */
/** @typedef {import("./protocol.js").Word} Word */
/** @typedef {import("./protocol.js").Done} Done */
/** @typedef {import("./protocol.js").SpeechEvent} SpeechEvent */
/** @typedef {import("./protocol.js").Voice} Voice */
/** @typedef {string | Iterable<string> | AsyncIterable<string>} TextSource */
/** @typedef {"connecting" | "open" | "waiting" | "locked"} LinkState */
/** @import { Frame } from "./protocol.js" */

const BACKOFF_MS = [1000, 2000, 4000];
const MAX_HINT_MS = 30_000; // Told to wait longer, the caller should decide.
const RECONNECT_MS = { first: 250, most: 5000, steady: 5000 };
const CONNECT_TIMEOUT_MS = 10_000;
const REPORT_EVERY_MS = 200;
const AHEAD_MS = 8000; // A player opens its next utterance with less than this left to play.
const HELD = Symbol("an option: the utterance waits for `begin`");
const [TOO_BIG, WAV_HEADER_BYTES] = [1009, 44];
/** @type {Record<string, number>} */
const SAMPLE_BYTES = { PCM_S16LE: 2, PCM_F32LE: 4, MULAW: 1, ALAW: 1, WAV: 2 };
const NOT_PLAIN = /[\p{L}\p{N}*_`~#<>[\]|\\]/u;
const UNSPACED = "[\\u3000-\\u30ff\\u3400-\\u9fff\\uf900-\\ufaff\\uff00-\\uffef\\u{20000}-\\u{3ffff}]";
const UNSPACED_JOINT = new RegExp(`${UNSPACED}\\0|\\0${UNSPACED}`, "u");

/** Why an utterance failed. */
export class FirstwordError extends Error {
  /** @param {string} status @param {string} message @param {number} [retryAfterMs] */
  constructor(status, message, retryAfterMs) {
    super(message);
    this.name = "FirstwordError";
    /** The name of a gRPC status code, such as "NOT_FOUND". */
    this.status = status;
    /** Set only for a refusal. */
    this.retryAfterMs = retryAfterMs || undefined;
  }
}

/** The connection ended, and the server gave no reason. */
class Lost extends FirstwordError {}

/** One WebSocket. It carries one utterance, behind any that were cancelled and have yet to end. */
class Connection {
  isOpen = false;
  /** @type {WebSocket} */ #socket;
  /** @type {string[]} */ #unsent = [];
  /** @type {{onFrame(frame: Frame): void, onEnd(error: FirstwordError): void}[]} */ readers = [];
  /** @type {((error: FirstwordError) => void) | undefined} */ #onEnd;
  #deadline;

  /**
   * @param {WebSocket} socket
   * @param {string} apiKey
   * @param {() => void} onOpen
   * @param {(error: FirstwordError) => void} onEnd
   */
  constructor(socket, apiKey, onOpen, onEnd) {
    this.apiKey = apiKey;
    this.#socket = socket;
    this.#onEnd = onEnd;
    const lose = () => this.end(new Lost("UNAVAILABLE", this.isOpen
      ? "the connection was lost"
      : `cannot connect to ${new URL(socket.url).host}: it is down, or does not allow this origin`));
    this.#deadline = setTimeout(lose, CONNECT_TIMEOUT_MS);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      clearTimeout(this.#deadline);
      this.isOpen = true;
      for (const data of this.#unsent.splice(0)) socket.send(data);
      onOpen();
    };
    socket.onmessage = ({ data }) => {
      if (!this.#onEnd) return;
      /** @type {Frame} */
      const frame = typeof data === "string" ? JSON.parse(data) : { audio: new Uint8Array(data) };
      const { error, done } = frame;
      if (error) this.end(new FirstwordError(error.status, error.message, error.retryAfterMs));
      else (done ? this.readers.shift() : this.readers[0])?.onFrame(frame);
    };
    socket.onerror = lose;
    socket.onclose = ({ code }) => code === TOO_BIG
      ? this.end(new FirstwordError("RESOURCE_EXHAUSTED", "the text is over the server's limit"))
      : lose();
  }

  get hasEnded() { return !this.#onEnd; }

  /** @param {object} request */
  send(request) {
    if (!this.isOpen) this.#unsent.push(JSON.stringify(request));
    else if (this.#socket.readyState === 1) this.#socket.send(JSON.stringify(request));
  }

  end(error = new FirstwordError("CANCELLED", "the client closed the connection")) {
    const onEnd = this.#onEnd;
    if (!onEnd) return;
    this.#onEnd = undefined;
    clearTimeout(this.#deadline);
    this.#socket.close();
    onEnd(error);
    // An error is about the first alone, and the server has not seen the others.
    const lost = error instanceof Lost ? error : new Lost("UNAVAILABLE", "the connection was lost");
    this.readers.splice(0).forEach((reader, place) => reader.onEnd(place ? lost : error));
  }
}

export class Client {
  /**
   * After `connect`, tells of the connection. "locked" means that the key or token was refused.
   * @type {(state: LinkState, delayMs?: number) => void}
   */
  onState = () => {};
  #base;
  #WebSocket;
  /** @type {Set<Connection>} */ #connections = new Set();
  /** @type {Set<Speech>} */ #speeches = new Set();
  /** @type {Connection | undefined} */ #spare;
  /** @type {ReturnType<typeof setTimeout> | undefined} */ #timer;
  #staysOpen = false;
  #numFailures = 0;

  /**
   * @param {string | URL} url The HTTP port, such as "http://localhost:8000".
   * @param {{apiKey?: string, maxRetries?: number, resumeMs?: number,
   *   WebSocket?: new (url: string) => unknown}} [settings]
   */
  constructor(url, settings = {}) {
    const { apiKey = "", maxRetries = 5, resumeMs = 15_000, WebSocket = globalThis.WebSocket } = settings;
    if (!/^(http|ws)s?:\/\//i.test(String(url))) {
      throw new TypeError("the URL must start with http:// or https://, as in http://localhost:8000");
    }
    if (!WebSocket) {
      throw new TypeError("there is no WebSocket here: use Node 22 or later, run Node 20 with "
        + "--experimental-websocket, or pass { WebSocket } from the ws package");
    }
    this.#base = new URL(String(url).replace(/^ws/i, "http"));
    this.#base.pathname = this.#base.pathname.replace(/(\/v1(\/stream)?)?\/?$/, "/");
    this.#WebSocket = WebSocket;
    /** A key or an access token. A new one applies from the next utterance. */
    this.apiKey = apiKey;
    this.maxRetries = maxRetries;
    this.resumeMs = resumeMs;
  }

  /**
   * Speaks a whole text, or pieces as they come. An error of their source fails the utterance.
   * @param {TextSource} text @param {Options} [options]
   */
  speak(text, options = {}) {
    const pieces = typeof text === "string" ? [text] : text;
    if (!(Symbol.iterator in Object(pieces) || Symbol.asyncIterator in Object(pieces))) {
      throw new TypeError("the text must be a string, or an iterable of strings");
    }
    const speech = this.stream({ textArrival: Array.isArray(pieces) ? "whole" : "live", ...options });
    speech.sendAll(pieces);
    return speech;
  }

  /** Opens an utterance, to which you send text. @param {Options} [options] */
  stream(options = {}) {
    const speech = new Speech(this, { checkpoints: this.resumeMs > 0, ...options });
    const forget = () => this.#speeches.delete(speech);
    this.#speeches.add(speech);
    speech.finished.then(forget, forget);
    return speech;
  }

  /** @returns {Promise<Voice[]>} */
  async voices() {
    const headers = new Headers(this.apiKey ? { Authorization: `Bearer ${this.apiKey}` } : {});
    const response = await fetch(new URL("v1/audio/voices", this.#base), { headers }).catch(() => {
      throw new FirstwordError("UNAVAILABLE", `cannot connect to ${this.#base.host}`);
    });
    const { voices, error } = await response.json().catch(() => ({}));
    if (voices) return voices;
    const message = error?.message ?? `HTTP ${response.status} came with no list of voices`;
    throw new FirstwordError(error?.code?.toUpperCase() ?? "UNKNOWN", message);
  }

  /** Keeps a connection ready until `close`. Otherwise each utterance opens and closes its own. */
  connect() {
    this.#staysOpen = true;
    if (this.#spare?.apiKey !== this.apiKey) this.#reconnect("connecting");
  }

  /** Cancels every utterance, and closes every connection. */
  close() {
    this.#staysOpen = false;
    this.#stopWaiting();
    for (const speech of this.#speeches) speech.cancel();
    for (const connection of this.#connections) connection.end();
  }

  /** @internal */
  borrow() {
    if (this.#spare?.apiKey !== this.apiKey) this.#spare?.end();
    const connection = this.#spare ?? this.#open();
    this.#spare = undefined;
    return connection;
  }

  /** @internal @param {Connection} connection */
  giveBack(connection) {
    if (connection.hasEnded) return;
    if (this.#staysOpen && !this.#spare) this.#spare = connection;
    else connection.end();
  }

  #open() {
    const url = new URL("v1/stream", this.#base.href.replace(/^http/, "ws"));
    if (this.apiKey) url.searchParams.set("api_key", this.apiKey);
    const socket = /** @type {WebSocket} */ (new this.#WebSocket(url.href));
    let openedAt = Infinity;
    const connection = new Connection(socket, this.apiKey, () => {
      openedAt = performance.now();
      this.#stopWaiting();
      if (this.#staysOpen) this.onState("open");
    }, (error) => {
      this.#connections.delete(connection);
      if (this.#spare === connection) this.#spare = undefined;
      // A server that accepts and then closes must not reset the backoff.
      if (performance.now() - openedAt > RECONNECT_MS.steady) this.#numFailures = 0;
      if (this.#staysOpen && !this.#connections.size) this.#replace(error, !connection.readers.length);
    });
    this.#connections.add(connection);
    return connection;
  }

  /**
   * @param {FirstwordError} error What ended the last connection.
   * @param {boolean} wasUnused The error is then not an utterance's, and would come again.
   */
  #replace(error, wasUnused) {
    if (error.status === "CANCELLED" || this.#timer) return;
    const isLocked = error.status === "UNAUTHENTICATED" || (wasUnused && error.status === "PERMISSION_DENIED");
    if (isLocked) return this.onState("locked");
    if (!(error instanceof Lost || wasUnused)) return this.#reconnect(); // The server is there: it answered.
    const backoffMs = Math.min(RECONNECT_MS.most, RECONNECT_MS.first * 2 ** this.#numFailures++);
    const delayMs = backoffMs * (1 - Math.random() / 4); // Or all that a router drops come at once.
    this.#timer = setTimeout(() => this.#reconnect("connecting"), delayMs);
    this.onState("waiting", delayMs);
  }

  /** @param {LinkState} [state] */
  #reconnect(state) {
    this.#stopWaiting();
    this.#spare?.end();
    this.#spare = this.#open();
    if (state) this.onState(state);
  }

  #stopWaiting() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

/** One utterance. Iterate over it for audio, or over `events()` for everything, and only once. */
export class Speech {
  /** @type {Started | undefined} */ started;
  /** Unset after a failure. @type {Done | undefined} */ done;
  /** All that have come, with `wordTimings`. @type {Word[]} */ words = [];
  /** All that has been sent. */ text = "";
  /** Rejects if the utterance fails. @type {Promise<Done>} */ finished;
  #client;
  /** @type {Options} */ #options;
  /** @type {Connection | undefined} */ #connection;
  /** @type {object[]} */ #sent = [];
  /** @type {SpeechEvent[]} */ #unread = [];
  /** @type {{error: unknown} | undefined} */ #failure;
  /** @type {ReturnType<typeof setTimeout> | undefined} */ #timer;
  /** @type {number | undefined} */ #lostAt;
  /** @type {number | undefined} */ #answeredAt; // By the present connection.
  /** @type {object | undefined} */ #report;
  #had = { checkpoint: "", sample: 0, packets: 0, words: 0, flushes: 0 };
  #halfCharacter = "";
  #numFlushes = 0;
  #numRetries = 0;
  #numResumes = 0;
  #hasBegun = false;
  #hasReader = false;
  #isFinalized = false;
  #mayRedial = true;
  #wakeReader = () => {};
  #settle = () => {};

  /** @internal @param {Client} client @param {Options} options */
  constructor(client, options) {
    this.#client = client;
    this.#options = JSON.parse(JSON.stringify(options)); // What cannot be sent throws here.
    this.finished = new Promise((resolve, reject) => {
      this.#settle = () => (this.done ? resolve(this.done) : reject(this.#failure?.error));
    });
    if (!(HELD in options)) this.begin();
  }

  /** The audio that has come. It is not counted for compressed encodings. */
  get receivedMs() { return (1000 * this.#had.sample) / (this.started?.sampleRate ?? 1); }

  /** Whether the server may be waiting for more text. A gap is then no underrun. */
  get awaitsText() { return !this.#isFinalized && this.#numFlushes === this.#had.flushes; }

  /** For how long it has been trying to resume; 0 if it is not. */
  get outageMs() {
    const isOut = this.#lostAt !== undefined && !this.#answeredAt && !this.#isOver;
    return isOut ? performance.now() - (this.#lostAt ?? 0) : 0;
  }

  get #isOver() { return Boolean(this.done ?? this.#failure); }

  /** Any piece of the text. After a cancel or a failure it is dropped. @param {string} text */
  send(text) {
    if (typeof text !== "string") throw new TypeError(`text must be a string, not ${typeof text}`);
    if (this.#isOver && this.done?.reason !== "REASON_COMPLETED") return;
    if (this.#isFinalized) throw new Error("text came after finalize");
    this.text += text;
    // JavaScript can cut a character in two, and half of one cannot be sent.
    const joined = this.#halfCharacter + text;
    const whole = joined.replace(/[\ud800-\udbff]$/, "");
    this.#halfCharacter = joined.slice(whole.length);
    if (whole) this.#write({ text: whole });
  }

  /** Speaks all text sent so far; more may follow. */
  flush() {
    if (this.#isFinalized) return;
    this.#numFlushes++;
    this.#write({ flush: {} });
  }

  /** No more text follows. */
  finalize() {
    if (!this.#isFinalized) this.#write({ finalize: {} });
    this.#isFinalized = true;
  }

  /** Tells the server how much unplayed audio you hold, which paces it. @param {number} bufferedMs */
  reportPlayback(bufferedMs) {
    this.#report = { playback: { bufferedMs: Math.max(0, Math.round(bufferedMs) || 0) } };
    this.#connection?.send(this.#report);
  }

  /** Stops now. `done` is set at once, and no more audio is delivered. */
  cancel() {
    this.#unread = this.#unread.filter((event) => !event.audio);
    if (this.#isOver) return;
    this.#connection?.send({ cancel: {} });
    this.done = { reason: "REASON_CANCELLED", audioMs: this.receivedMs, failovers: this.#numResumes };
    this.#unread.push({ done: this.done });
    this.#end();
  }

  /**
   * The text of the words that have been played to their end. It needs `wordTimings`.
   * @param {number} playedMs Since this utterance's first sample.
   */
  heard(playedMs) {
    if (!this.#options.wordTimings) throw new Error("heard needs the option wordTimings");
    const isWhole = this.done && this.done.reason !== "REASON_CANCELLED";
    if (isWhole && this.started?.fallback && !this.words.length) { // A recording has no timings.
      return playedMs + 1 >= this.receivedMs ? this.text : "";
    }
    let [heard, last, cursor] = ["", "", 0];
    for (const { text, endMs } of this.words) {
      if (endMs > playedMs + 1) return heard;
      const at = this.text.indexOf(text, cursor);
      const gap = this.text.slice(cursor, at);
      if (at >= 0 && !NOT_PLAIN.test(gap)) heard += gap;
      else if (heard && !UNSPACED_JOINT.test(`${last}\0${text}`)) heard += " ";
      heard += last = text;
      if (at >= 0) cursor = at + text.length;
    }
    const rest = this.text.slice(cursor);
    return isWhole && !NOT_PLAIN.test(rest) ? heard + rest : heard;
  }

  /** Leaving the loop cancels the utterance. @returns {AsyncGenerator<SpeechEvent, void>} */
  async *events() {
    if (this.#hasReader) throw new Error("an utterance can be read only once, and a player reads its own");
    this.#hasReader = true;
    try {
      while (this.#unread.length || !this.#isOver) {
        const event = this.#unread.shift();
        if (event) yield event;
        else await new Promise((resolve) => (this.#wakeReader = () => resolve(null)));
      }
      if (this.#failure) throw this.#failure.error;
    } finally {
      this.cancel();
    }
  }

  async *[Symbol.asyncIterator]() {
    for await (const { audio } of this.events()) if (audio) yield audio;
  }

  /** All the audio. */
  async read() {
    const packets = [];
    for await (const packet of this) packets.push(packet);
    return new Uint8Array(await new Blob(packets).arrayBuffer());
  }

  /** @internal */
  begin() {
    if (this.#hasBegun || this.#isOver) return;
    this.#hasBegun = true;
    this.#dial();
  }

  /** @internal @param {Iterable<string> | AsyncIterable<string>} pieces */
  async sendAll(pieces) {
    try {
      if (Array.isArray(pieces)) pieces.forEach((piece) => this.send(piece));
      else for await (const piece of pieces) {
        if (this.#isOver) return;
        this.send(piece);
      }
      this.finalize();
    } catch (error) {
      this.#connection?.send({ cancel: {} });
      if (!this.#isOver) this.#fail(error);
    }
  }

  /** @param {object} request */
  #write(request) {
    if (this.#isOver) return;
    this.#sent.push(request);
    this.#connection?.send(request);
  }

  #dial() {
    const connection = (this.#connection = this.#client.borrow());
    connection.readers.push({
      onFrame: (frame) => this.#isOver || this.#take(frame),
      onEnd: (error) => this.#isOver || this.#recover(error),
    });
    connection.send(this.#had.checkpoint ? { resume: this.#had } : { start: this.#options });
    if (this.#report) connection.send(this.#report);
    for (const request of this.#sent) connection.send(request);
  }

  /** @param {Frame} frame */
  #take(frame) {
    const had = this.#had;
    if (frame.checkpoint !== undefined) return void (had.checkpoint = frame.checkpoint);
    if (frame.started) {
      this.#answeredAt = performance.now();
      if (this.started) return void this.#numResumes++;
      this.started = frame.started;
    } else {
      this.#lostAt = undefined;
    }
    if (frame.firstPacket && had.packets > 1) return; // A resumed call times its own.
    if (frame.audio) {
      const codec = this.started?.encoding.replace("ENCODING_", "") ?? "";
      const headerBytes = codec === "WAV" && !had.packets ? WAV_HEADER_BYTES : 0;
      had.sample += (frame.audio.length - headerBytes) / (SAMPLE_BYTES[codec] ?? Infinity);
      had.packets++;
    }
    if (frame.words) had.words = this.words.push(...frame.words.words);
    if (frame.flushed) had.flushes++;
    if (frame.flushed || frame.done) { // An estimate can overshoot the audio.
      const mostMs = frame.done?.audioMs ?? (this.receivedMs || Infinity);
      for (const word of this.words) word.endMs = Math.min(word.endMs, mostMs);
    }
    this.#unread.push(frame);
    this.done = frame.done;
    if (this.done) this.#end();
    else this.#wakeReader();
  }

  /** @param {FirstwordError} error */
  #recover(error) {
    const had = this.#had;
    const hasNews = had.packets + had.words + had.flushes > 0;
    const isPassing = error instanceof Lost || error.retryAfterMs !== undefined;
    const isStale = had.checkpoint && !this.#answeredAt && !isPassing && error.status !== "UNAUTHENTICATED";
    let delayMs;
    if (isStale) {
      had.checkpoint = "";
      if (!hasNews) delayMs = 0;
      error = new FirstwordError("UNAVAILABLE", `the utterance could not resume: ${error.message}`);
    } else if (isPassing && (had.checkpoint || !hasNews)) { // So that nothing can come twice.
      const isOutage = hasNews || (this.started && error instanceof Lost);
      delayMs = isOutage ? this.#outageDelayMs() : this.#retryDelayMs(error.retryAfterMs);
    }
    this.#connection = this.#answeredAt = undefined;
    if (delayMs === undefined) this.#fail(error);
    else this.#timer = setTimeout(() => this.#dial(), delayMs);
  }

  /** Tries come quickly at first, since the listener's buffer is running out. */
  #outageDelayMs() {
    const [now, { resumeMs }] = [performance.now(), this.#client];
    // A call that lasted ended the last outage, even if it had nothing to say.
    if (this.#lostAt === undefined || now - (this.#answeredAt ?? now) > resumeMs) this.#lostAt = now;
    const lastedMs = now - this.#lostAt;
    if (lastedMs < resumeMs) return Math.min(Math.max(lastedMs / 4, 20), 1000) * (1 - Math.random() / 4);
  }

  /** @param {number | undefined} hintMs Only a refusal has one. */
  #retryDelayMs(hintMs) {
    if (hintMs === undefined) { // Only once, so that a server that is not there is reported at once.
      const mayRedial = this.#mayRedial;
      this.#mayRedial = false;
      return mayRedial ? 0 : undefined;
    }
    if (hintMs > MAX_HINT_MS || this.#numRetries >= this.#client.maxRetries) return;
    const stepMs = BACKOFF_MS[Math.min(this.#numRetries++, BACKOFF_MS.length - 1)];
    return Math.max(stepMs, hintMs) * (1 + Math.random() / 4);
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#failure = { error };
    this.#end();
  }

  #end() {
    clearTimeout(this.#timer);
    if (this.#connection) this.#client.giveBack(this.#connection);
    this.#connection = undefined;
    this.#sent = [];
    this.#settle();
    this.#wakeReader();
  }
}

/** Plays utterances one after another in a browser. Its clock counts audio, without the gaps. */
export class Player {
  /**
   * Each event as it is queued. `offsetMs` is where its utterance starts on the player's clock.
   * @type {(event: SpeechEvent, offsetMs: number, speech: Speech) => void}
   */
  onEvent = () => {};
  /** Every 20 ms of sound, and when it starts or stops. @type {() => void} */
  onProgress = () => {};
  /** @type {(error: unknown, speech: Speech) => void} */
  onError = (error) => reportError(error);
  /** Gaps in speech that the server had all the text for. */
  underruns = 0;
  isPlaying = false;
  #client;
  #context;
  #port;
  /** @type {{speech: Speech, offsetMs: number, isQueued: boolean}[]} */ #turns = [];
  /** @type {(() => void)[]} */ #waiters = [];
  #queueing = Promise.resolve();
  #reporting;
  #reportedAt = 0;
  #epoch = 0;
  #numQueued = 0;
  #numPlayed = 0;

  /**
   * @param {Client} client
   * @param {{sampleRate?: number, lowMs?: number, workletUrl?: string | URL}} [settings] Playback
   *   starts with `lowMs` in hand. If the page forbids `blob:` scripts, give this module's URL.
   */
  static async open(client, { sampleRate = 24_000, lowMs = 80, workletUrl } = {}) {
    if (!("AudioWorklet" in globalThis)) {
      throw new Error(globalThis.isSecureContext === false
        ? "browsers offer AudioWorklet only on a secure origin. Open this page over HTTPS, or at localhost."
        : "the player needs a browser with AudioWorklet.");
    }
    const context = new AudioContext({ sampleRate, latencyHint: "interactive" });
    const source = new Blob([`(${registerWorklet})(globalThis)`], { type: "text/javascript" });
    const ownUrl = URL.createObjectURL(source);
    try {
      await context.audioWorklet.addModule(workletUrl ?? ownUrl);
      return new Player(client, context, lowMs);
    } catch (error) {
      context.close();
      throw error;
    } finally {
      URL.revokeObjectURL(ownUrl);
    }
  }

  /** @private @param {Client} client @param {AudioContext} context @param {number} lowMs */
  constructor(client, context, lowMs) {
    const settings = { numberOfInputs: 0, outputChannelCount: [1], processorOptions: { lowMs } };
    const node = new AudioWorkletNode(context, "firstword", settings);
    node.connect(context.destination);
    this.#client = client;
    this.#context = context;
    this.#port = node.port;
    this.#port.onmessage = ({ data }) => {
      if (data.epoch !== this.#epoch) return; // Sent before an interruption.
      this.#numPlayed = data.played;
      this.underruns = data.underruns;
      this.isPlaying = data.isPlaying;
      this.#report(); // Here too, because a hidden tab's timers are slow.
      this.#advance();
      this.onProgress();
    };
    this.#reporting = setInterval(() => this.#report(), REPORT_EVERY_MS);
  }

  get queuedMs() { return (1000 * this.#numQueued) / this.#context.sampleRate; }
  get playedMs() { return (1000 * this.#numPlayed) / this.#context.sampleRate; }
  get bufferedMs() { return this.queuedMs - this.playedMs; }
  /** From the player to the ear. */
  get latencyMs() {
    // Asked for the device's part while it plays, Firefox on PulseAudio can freeze the page.
    const deviceS = navigator.userAgent.includes("Firefox/") ? 0 : this.#context.outputLatency ?? 0;
    return 1000 * (this.#context.baseLatency + deviceS);
  }
  /** What has reached the ear. */
  get heardMs() { return this.playedMs - (this.isPlaying ? this.latencyMs : 0); }
  /** Whether the browser holds sound back: until a key or a click, or for want of a device. */
  get isBlocked() { return this.#context.state !== "running"; }
  get #isIdle() { return !this.bufferedMs && this.#turns.every((turn) => turn.isQueued); }

  /** As the client's, and plays it. @param {TextSource} text @param {Options} [options] */
  speak(text, options) { return this.#play(this.#client.speak(text, this.#playable(options))); }

  /** As the client's, and plays it. @param {Options} [options] */
  stream(options) { return this.#play(this.#client.stream(this.#playable(options))); }

  /** Barge-in: silences and cancels everything. Returns what was heard of its last unbroken run. */
  interrupt() {
    const [turns, { heardMs }] = [this.#turns.splice(0), this];
    for (const { speech } of turns) speech.cancel();
    this.#numQueued = this.#numPlayed = this.underruns = 0;
    this.isPlaying = false;
    this.#port.postMessage({ epoch: ++this.#epoch });
    this.#advance();
    return turns.map(({ speech, offsetMs }) => speech.heard(heardMs - offsetMs)).filter(Boolean).join(" ");
  }

  /** Resolves once everything has been played, or interrupted. @returns {Promise<void>} */
  idle() {
    return new Promise((resolve) => {
      this.#waiters.push(resolve);
      this.#advance();
    });
  }

  /** Browsers allow sound only after a key or a click. Call this in one, if you speak only later. */
  wake() {
    if (this.isBlocked) this.#context.resume();
  }

  async close() {
    this.interrupt();
    clearInterval(this.#reporting);
    if (this.#context.state !== "closed") await this.#context.close();
  }

  /** @param {Options} [options] @returns {Options} */
  #playable(options) {
    const { state, sampleRate } = this.#context;
    if (state === "closed") throw new Error("the player is closed");
    return { ...options, encoding: "pcm_s16le", sampleRate, wordTimings: true, ...{ [HELD]: true } };
  }

  /** @param {Speech} speech */
  #play(speech) {
    this.wake();
    if (this.#isIdle) this.#turns = [];
    const [turn, epoch] = [{ speech, offsetMs: Infinity, isQueued: false }, this.#epoch];
    this.#turns.push(turn);
    speech.reportPlayback(0); // The server paces only a client that reports.
    this.#queueing = this.#queueing.then(async () => {
      turn.offsetMs = this.queuedMs;
      let wasOwed = false;
      for await (const event of speech.events()) {
        if (epoch !== this.#epoch) return;
        if (event.audio) {
          const samples = new Int16Array(event.audio.buffer);
          this.#numQueued += samples.length;
          this.#port.postMessage({ samples, wasOwed });
        }
        if (event.audio || event.flushed) wasOwed = !event.flushed && !speech.awaitsText;
        this.onEvent(event, turn.offsetMs, speech);
      }
    }).catch((error) => epoch === this.#epoch ? this.onError(error, speech) : undefined)
      .catch((error) => reportError(error))
      .then(() => {
        turn.isQueued = true;
        this.#advance();
      });
    this.#advance();
    return speech;
  }

  #report() {
    if (performance.now() - this.#reportedAt < REPORT_EVERY_MS / 2) return;
    this.#reportedAt = performance.now();
    for (const { speech, offsetMs, isQueued } of this.#turns) {
      if (!isQueued) speech.reportPlayback(speech.receivedMs - Math.max(0, this.playedMs - offsetMs));
    }
  }

  #advance() {
    // Opened sooner, an utterance would hold a stream of the key's quota, and time out unread.
    if (this.bufferedMs < AHEAD_MS) this.#turns.find((turn) => !turn.isQueued)?.speech.begin();
    if (this.#isIdle) for (const resolve of this.#waiters.splice(0)) resolve();
  }
}

/**
 * The audio thread. It is run from its own source text, so it uses nothing else of this module,
 * and no class fields, for which a bundler would add helpers.
 * @param {{sampleRate: number, AudioWorkletProcessor: new () => {port: MessagePort},
 *   registerProcessor(name: string, processor: Function): void}} scope
 */
function registerWorklet(scope) {
  const perMs = scope.sampleRate / 1000;
  const empty = (epoch = 0) => ({ epoch, played: 0, underruns: 0, isPlaying: false });
  scope.registerProcessor("firstword", class extends scope.AudioWorkletProcessor {
    /** @param {{processorOptions: {lowMs: number}}} settings */
    constructor(settings) {
      super();
      this.low = settings.processorOptions.lowMs * perMs;
      this.told = empty();
      this.packets = /** @type {Int16Array[]} */ ([]);
      this.at = 0;
      this.held = 0;
      this.waited = 0;
      this.untold = 0;
      this.port.onmessage = ({ data }) => {
        if (!data.samples) {
          this.told = empty(data.epoch);
          this.packets.length = this.at = this.held = this.waited = 0;
        } else if (data.samples.length) {
          // Only what comes next tells a gap in speech from its end.
          if (data.wasOwed && !this.told.isPlaying && !this.held) this.told.underruns++;
          this.packets.push(data.samples);
          this.held += data.samples.length;
        }
      };
    }

    /** @param {unknown} _ @param {Float32Array[][]} outputs */
    process(_, outputs) {
      const [out, told, wasPlaying] = [outputs[0][0], this.told, this.told.isPlaying];
      if (!wasPlaying) {
        this.waited = this.held ? this.waited + out.length : 0;
        // A short tail never reaches the low watermark.
        if (!this.held || (this.held < this.low && this.waited < this.low + 120 * perMs)) return true;
      }
      const count = Math.min(out.length, this.held);
      for (let i = 0; i < count; i++) {
        out[i] = this.packets[0][this.at++] / 32768;
        if (this.at === this.packets[0].length) {
          this.packets.shift();
          this.at = 0;
        }
      }
      this.held -= count;
      this.untold += count;
      this.waited = 0;
      told.played += count;
      told.isPlaying = count === out.length;
      if (!wasPlaying || !told.isPlaying || this.untold >= 20 * perMs) {
        this.port.postMessage(told);
        this.untold = 0;
      }
      return true;
    }
  });
}

if ("registerProcessor" in globalThis) registerWorklet(/** @type {any} */ (globalThis));
