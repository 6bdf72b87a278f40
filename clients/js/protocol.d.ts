// The messages of speech.proto, as JSON.

type AnyCase<Name extends string> = Name | Lowercase<Name>;
type Codec = "PCM_S16LE" | "PCM_F32LE" | "MULAW" | "ALAW" | "OGG_OPUS" | "MP3" | "AAC" | "FLAC" | "WAV";

export interface Options {
  model?: string;
  voice?: string;
  /** BCP 47. */
  language?: string;
  encoding?: AnyCase<Codec> | `ENCODING_${Codec}`;
  /** 8000 to 48000. Unset: the model's own. */
  sampleRate?: number;
  /** 0.5 to 2. */
  speed?: number;
  style?: string;
  /** A string holds all 64 bits. */
  seed?: number | string;
  temperature?: number;
  wordTimings?: boolean;
  allowFallback?: boolean;
  textArrival?: AnyCase<"WHOLE" | "LIVE">;
  checkpoints?: boolean;
  lexicon?: Record<string, string>;
  /** 0.1 to 2. */
  volume?: number;
  normalize?: boolean;
  /** A target, from -40 to -10 LUFS. */
  loudness?: number;
}

export interface Started {
  requestId: string;
  model: string;
  voice: string;
  encoding: `ENCODING_${Codec}`;
  sampleRate: number;
  fallback: boolean;
  version: string;
}

export interface Word {
  /** As it was written: "$5". */
  text: string;
  /** As it is said: "five dollars". */
  spoken: string;
  startMs: number;
  endMs: number;
}

export interface FirstPacket {
  textMs: number;
  queueMs: number;
  lmMs: number;
  decodeMs: number;
  transportMs: number;
}

export interface Done {
  reason: "REASON_COMPLETED" | "REASON_CANCELLED" | "REASON_TRUNCATED";
  audioMs: number;
  firstPacket?: FirstPacket;
  failovers: number;
}

/** Exactly one field is set. */
export interface SpeechEvent {
  started?: Started;
  audio?: Uint8Array<ArrayBuffer>;
  words?: { words: Word[] };
  firstPacket?: FirstPacket;
  flushed?: {};
  done?: Done;
}

export interface Frame extends SpeechEvent {
  checkpoint?: string;
  error?: { status: string; message: string; retryAfterMs?: number };
}

export interface Voice {
  id: string;
  name: string;
  model: string;
  /** Its own comes first. */
  languages: string[];
}
