// The audio thread: plays queued packets, and says how far it has got.

const REPORT_EVERY = sampleRate * 0.02;

registerProcessor("player", class extends AudioWorkletProcessor {
  constructor({ processorOptions: { lowMs, patienceMs } }) {
    super();
    this.low = (lowMs * sampleRate) / 1000;
    this.patience = (patienceMs * sampleRate) / 1000;
    this.clear(0);
    this.port.onmessage = ({ data }) => (data.samples ? this.push(data) : this.clear(data.epoch));
  }

  clear(epoch) {
    this.epoch = epoch;
    this.packets = [];
    this.at = this.held = this.played = this.waited = this.unreported = this.underruns = 0;
    this.isPlaying = false;
  }

  push({ samples, wasOwed }) {
    // Only what comes next tells a gap in speech from its end.
    if (wasOwed && !this.isPlaying && !this.held) this.underruns++;
    this.packets.push(samples);
    this.held += samples.length;
  }

  process(_, [[out]]) {
    const wasPlaying = this.isPlaying;
    if (!this.isPlaying && this.held) {
      // A short tail never reaches the low watermark.
      this.waited += out.length;
      this.isPlaying = this.held >= this.low || this.waited >= this.patience;
    }
    if (!this.isPlaying) return true;
    const count = Math.min(out.length, this.held);
    for (let i = 0; i < count; i++) {
      out[i] = this.packets[0][this.at++] / 32768;
      if (this.at === this.packets[0].length) {
        this.packets.shift();
        this.at = 0;
      }
    }
    this.held -= count;
    this.played += count;
    this.unreported += count;
    this.waited = 0;
    this.isPlaying = count === out.length;
    if (!wasPlaying || !this.isPlaying || this.unreported >= REPORT_EVERY) {
      const { epoch, played, underruns, isPlaying } = this;
      this.port.postMessage({ epoch, played, underruns, isPlaying });
      this.unreported = 0;
    }
    return true;
  }
});
