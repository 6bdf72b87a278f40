// Cuts a long text into passages. A WebSocket cannot be paused, so audio is limited at its source.

const SHORTEST = 400;
const LONGEST = 1500;
// Never cut inside what the server skips: the next utterance would read the rest aloud.
const SKIPPED = /(```|~~~)[^]*?(?:\1|$)|<(think|tool_call)>[^]*?(?:<\/\2>|$)|<!--[^]*?(?:-->|$)/u;
const SENTENCE_END = /(?<end>\n\s*\n|(?<=\p{Ll}{4})[.!?]["”’)]?\s+(?=\p{Lu})|[。！？])/u;
const CUTS = new RegExp(`${SKIPPED.source}|${SENTENCE_END.source}|(?<space>\\s)`, "gu");

export const hasSpeech = (text) => /[\p{L}\p{N}]/u.test(text);

export function firstPassage(text) {
  for (const { 0: found, index, groups } of text.matchAll(CUTS)) {
    if ((groups.end && index >= SHORTEST) || (groups.space && index >= LONGEST)) {
      return text.slice(0, index + found.length);
    }
  }
  return text;
}
