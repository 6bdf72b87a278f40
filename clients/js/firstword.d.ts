export type Options = import("./protocol.js").Options;
export type Started = import("./protocol.js").Started;
export type Word = import("./protocol.js").Word;
export type Done = import("./protocol.js").Done;
export type SpeechEvent = import("./protocol.js").SpeechEvent;
export type Voice = import("./protocol.js").Voice;
export type TextSource = string | Iterable<string> | AsyncIterable<string>;
export type LinkState = "connecting" | "open" | "waiting" | "locked";
/** Why an utterance failed. */
export declare class FirstwordError extends Error {
    /** The name of a gRPC status code, such as "NOT_FOUND". */
    status: string;
    /** Set only for a refusal. */
    retryAfterMs: number | undefined;
    /** @param {string} status @param {string} message @param {number} [retryAfterMs] */
    constructor(status: string, message: string, retryAfterMs?: number);
}
export declare class Client {
    #private;
    /** A key or an access token. A new one applies from the next utterance. */
    apiKey: string;
    maxRetries: number;
    resumeMs: number;
    /**
     * After `connect`, tells of the connection. "locked" means that the key or token was refused.
     * @type {(state: LinkState, delayMs?: number) => void}
     */
    onState: (state: LinkState, delayMs?: number) => void;
    /**
     * @param {string | URL} url The HTTP port, such as "http://localhost:8000".
     * @param {{apiKey?: string, maxRetries?: number, resumeMs?: number,
     *   WebSocket?: new (url: string) => unknown}} [settings]
     */
    constructor(url: string | URL, settings?: {
        apiKey?: string;
        maxRetries?: number;
        resumeMs?: number;
        WebSocket?: new (url: string) => unknown;
    });
    /**
     * Speaks a whole text, or pieces as they come. An error of their source fails the utterance.
     * @param {TextSource} text @param {Options} [options]
     */
    speak(text: TextSource, options?: Options): Speech;
    /** Opens an utterance, to which you send text. @param {Options} [options] */
    stream(options?: Options): Speech;
    /** @returns {Promise<Voice[]>} */
    voices(): Promise<Voice[]>;
    /** Keeps a connection ready until `close`. Otherwise each utterance opens and closes its own. */
    connect(): void;
    /** Cancels every utterance, and closes every connection. */
    close(): void;
}
/** One utterance. Iterate over it for audio, or over `events()` for everything, and only once. */
export declare class Speech {
    #private;
    /** @type {Started | undefined} */ started: Started | undefined;
    /** Unset after a failure. @type {Done | undefined} */ done: Done | undefined;
    /** All that have come, with `wordTimings`. @type {Word[]} */ words: Word[];
    /** All that has been sent. */ text: string;
    /** Rejects if the utterance fails. @type {Promise<Done>} */ finished: Promise<Done>;
    /** The audio that has come. It is not counted for compressed encodings. */
    get receivedMs(): number;
    /** Whether the server may be waiting for more text. A gap is then no underrun. */
    get awaitsText(): boolean;
    /** For how long it has been trying to resume; 0 if it is not. */
    get outageMs(): number;
    /** Any piece of the text. After a cancel or a failure it is dropped. @param {string} text */
    send(text: string): void;
    /** Speaks all text sent so far; more may follow. */
    flush(): void;
    /** No more text follows. */
    finalize(): void;
    /** Tells the server how much unplayed audio you hold, which paces it. @param {number} bufferedMs */
    reportPlayback(bufferedMs: number): void;
    /** Stops now. `done` is set at once, and no more audio is delivered. */
    cancel(): void;
    /**
     * The text of the words that have been played to their end. It needs `wordTimings`.
     * @param {number} playedMs Since this utterance's first sample.
     */
    heard(playedMs: number): string;
    /** Leaving the loop cancels the utterance. @returns {AsyncGenerator<SpeechEvent, void>} */
    events(): AsyncGenerator<SpeechEvent, void>;
    [Symbol.asyncIterator](): AsyncGenerator<Uint8Array<ArrayBuffer>, void, unknown>;
    /** All the audio. */
    read(): Promise<Uint8Array<ArrayBuffer>>;
}
/** Plays utterances one after another in a browser. Its clock counts audio, without the gaps. */
export declare class Player {
    #private;
    /**
     * Each event as it is queued. `offsetMs` is where its utterance starts on the player's clock.
     * @type {(event: SpeechEvent, offsetMs: number, speech: Speech) => void}
     */
    onEvent: (event: SpeechEvent, offsetMs: number, speech: Speech) => void;
    /** Every 20 ms of sound, and when it starts or stops. @type {() => void} */
    onProgress: () => void;
    /** @type {(error: unknown, speech: Speech) => void} */
    onError: (error: unknown, speech: Speech) => void;
    /** Gaps in speech that the server had all the text for. */
    underruns: number;
    isPlaying: boolean;
    /**
     * @param {Client} client
     * @param {{sampleRate?: number, lowMs?: number, workletUrl?: string | URL}} [settings] Playback
     *   starts with `lowMs` in hand. If the page forbids `blob:` scripts, give this module's URL.
     */
    static open(client: Client, { sampleRate, lowMs, workletUrl }?: {
        sampleRate?: number;
        lowMs?: number;
        workletUrl?: string | URL;
    }): Promise<Player>;
    /** @private @param {Client} client @param {AudioContext} context @param {number} lowMs */
    private constructor();
    get queuedMs(): number;
    get playedMs(): number;
    get bufferedMs(): number;
    /** From the player to the ear. */
    get latencyMs(): number;
    /** What has reached the ear. */
    get heardMs(): number;
    /** Whether the browser holds sound back: until a key or a click, or for want of a device. */
    get isBlocked(): boolean;
    /** As the client's, and plays it. @param {TextSource} text @param {Options} [options] */
    speak(text: TextSource, options?: Options): Speech;
    /** As the client's, and plays it. @param {Options} [options] */
    stream(options?: Options): Speech;
    /** Barge-in: silences and cancels everything. Returns what was heard of its last unbroken run. */
    interrupt(): string;
    /** Resolves once everything has been played, or interrupted. @returns {Promise<void>} */
    idle(): Promise<void>;
    /** Browsers allow sound only after a key or a click. Call this in one, if you speak only later. */
    wake(): void;
    close(): Promise<void>;
}
