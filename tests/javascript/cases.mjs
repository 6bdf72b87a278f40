// Uses the installed package as a Node program would, and prints what each case found.

import { Client, FirstwordError } from "firstword-client";

const [url, wsPath] = process.argv.slice(2);
const Socket = wsPath ? (await import(wsPath)).default : globalThis.WebSocket;
const LONG = Array.from({ length: 30 }, (_, n) => `Word${"abcdef"[n % 6]}.`).join(" ");

// Each of its sockets is cut after `cutAfter` packets, and `sockets` lists them.
function connect({ cutAfter = Infinity, ...settings } = {}) {
  const sockets = [];
  class Cut extends Socket {
    constructor(address) {
      super(address);
      sockets.push(this);
      let numPackets = 0;
      this.addEventListener("message", ({ data }) => {
        if (typeof data === "string" || numPackets++ !== cutAfter) return;
        this.onerror();
      });
    }
  }
  const client = new Client(url, { apiKey: "k&y", WebSocket: Cut, resumeMs: 600_000, ...settings });
  return Object.assign(client, { sockets });
}

const base64 = (bytes) => Buffer.from(bytes).toString("base64");
const said = async (speech) => base64(await speech.read());
const failure = (promise) => promise.then(() => "no failure", (error) =>
  error instanceof FirstwordError ? `${error.status}: ${error.message}` : error.message);

async function* tokens(pieces, error) {
  for (const piece of pieces) yield await new Promise((resolve) => setTimeout(resolve, 1, piece));
  if (error) throw error;
}

async function record(client, options) {
  const speech = client.stream({ wordTimings: true, textArrival: "whole", ...options });
  speech.send(LONG);
  speech.flush();
  speech.send(" End.");
  speech.finalize();
  const [packets, kinds] = [[], []];
  for await (const event of speech.events()) {
    if (event.audio) packets.push(event.audio);
    else if (!event.words) kinds.push(...Object.keys(event));
  }
  return [base64(Buffer.concat(packets)), kinds, speech.heard(speech.receivedMs)];
}

const cases = {
  async speaks() {
    const client = connect();
    const sources = ["Whole.", ["A li", "st."], tokens(["Tok", "ens \ud835", "\udc00."]), "👍"];
    const audio = await Promise.all(sources.map((source) => said(client.speak(source))));
    return { audio, voices: (await client.voices()).map((voice) => voice.name) };
  },

  async bargesIn() {
    const client = connect();
    client.connect();
    const speech = client.stream({ wordTimings: true });
    speech.send(`It costs **$5**, [see](http://a.example) it. ${LONG}`);
    let numLate = 0;
    for await (const _ of speech) {
      numLate += Boolean(speech.done);
      if (speech.words.length > 6) speech.cancel();
    }
    speech.send("late");
    const next = await said(client.speak("Next."));
    const unfinished = client.stream();
    client.close();
    const heard = [0, speech.words[1].endMs - 5, speech.words[4].endMs].map((ms) => speech.heard(ms));
    const reasons = [speech.done.reason, (await unfinished.finished).reason];
    return { heard, reasons, numLate, next, numSockets: client.sockets.length };
  },

  async resumes() {
    const found = {};
    for (const encoding of ["pcm_s16le", "MULAW", "wav", "pcm_f32le"]) {
      const cut = connect({ cutAfter: 12 });
      const [whole, resumed] = await Promise.all([record(connect(), { encoding }), record(cut, { encoding })]);
      found[encoding] = { whole, resumed, numSockets: cut.sockets.length };
    }
    return found;
  },

  async waitsOutARefusal() {
    const client = connect({ apiKey: "one stream" });
    const first = client.stream();
    await first.events().next();
    const refusal = await connect({ apiKey: "one stream", maxRetries: 0 }).speak("No.").read().catch((e) => e);
    const second = client.speak("Later.");
    client.sockets[1].addEventListener("message", () => first.cancel());
    return [refusal.status, refusal.retryAfterMs, await said(second), client.sockets.length > 2];
  },

  async takesTokens() {
    const states = [];
    for (const tts of [true, false]) {
      const request = { method: "POST", headers: { "x-api-key": "k&y" }, body: JSON.stringify({ grants: { tts } }) };
      const { token } = await (await fetch(`${url}/access-token`, request)).json();
      const client = connect({ apiKey: token });
      client.connect();
      // A second socket would be the first of an endless run.
      const isLocked = new Promise((resolve) => {
        client.onState = (state) => (state === "locked" || client.sockets.length > 1) && resolve(state);
      });
      states.push(await (tts ? said(client.speak("Let in.")) : isLocked), client.sockets.length);
      client.close();
    }
    return states;
  },

  async isReadOnce() {
    const speech = connect().speak("Once.");
    const [first, second] = [said(speech), failure(speech.read())];
    return [await second, await first];
  },

  async fails() {
    const client = connect();
    const lose = (settings, options) => failure(record(connect({ cutAfter: 3, ...settings }), options));
    return {
      voice: await failure(client.speak("Hi.", { voice: "plane" }).read()),
      option: await failure(client.speak("Hi.", { pitch: 2 }).finished),
      notJson: await failure((async () => client.speak("Hi.", { seed: 5n }))()),
      key: await failure(connect({ apiKey: "wrong" }).speak("Hi.").read()),
      keyForVoices: await failure(connect({ apiKey: "wrong" }).voices()),
      source: await failure(client.speak(tokens(["Hi "], new Error("the LLM broke"))).read()),
      notText: await failure(client.speak([{ delta: "Hi" }]).read()),
      path: await failure(new Client(`${url}/nothing`, { WebSocket: Socket }).speak("Hi.").read()),
      compressed: await lose({}, { encoding: "flac" }),
      noResuming: await lose({ resumeMs: 0 }),
    };
  },
};

const results = await Promise.all(Object.entries(cases).map(async ([name, run]) => [name, await run()]));
console.log(JSON.stringify(Object.fromEntries(results)));
