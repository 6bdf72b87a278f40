// The page's side of the worklet. Its clock counts audio since the last clear, without the gaps.

export const SAMPLE_RATE = 24000; // Asked of the server, so that one context plays every model.
export const LOW_MS = 80; // Playback starts, or starts again, with this much.
export const HIGH_MS = 8000; // Above this, no new utterance is started.
const PATIENCE_MS = 200;

const toMs = (samples) => (1000 * samples) / SAMPLE_RATE;

export class Player {
  onProgress = () => {};
  underruns = 0;
  isPlaying = false;
  #context;
  #node;
  #epoch = 0;
  #queued = 0;
  #played = 0;

  async open() {
    this.#context = new AudioContext({ sampleRate: SAMPLE_RATE, latencyHint: "interactive" });
    await this.#context.audioWorklet.addModule(new URL("worklet.js", import.meta.url));
    this.#node = new AudioWorkletNode(this.#context, "player", {
      numberOfInputs: 0,
      outputChannelCount: [1],
      processorOptions: { lowMs: LOW_MS, patienceMs: PATIENCE_MS },
    });
    this.#node.connect(this.#context.destination);
    this.#node.port.onmessage = ({ data }) => {
      if (data.epoch !== this.#epoch) return; // Sent before a clear.
      this.#played = data.played;
      this.underruns = data.underruns;
      this.isPlaying = data.isPlaying;
      this.onProgress();
    };
  }

  get queuedMs() { return toMs(this.#queued); }
  get playedMs() { return toMs(this.#played); }
  get bufferedMs() { return toMs(this.#queued - this.#played); }

  // From the worklet to the ear.
  get latencyMs() {
    return 1000 * (this.#context.baseLatency + (this.#context.outputLatency ?? 0));
  }

  // Browsers allow sound only after a key or a click.
  wake() {
    if (this.#context.state !== "running") this.#context.resume();
  }

  // `wasOwed`: it should have followed the last packet without a gap.
  push(buffer, wasOwed) {
    const samples = new Int16Array(buffer);
    if (!samples.length) return;
    this.#queued += samples.length;
    this.#node.port.postMessage({ samples, wasOwed }, [buffer]);
  }

  clear() {
    this.#queued = this.#played = this.underruns = 0;
    this.isPlaying = false;
    this.#node.port.postMessage({ epoch: ++this.#epoch });
  }
}
