// The WebSocket, kept open: it reconnects with backoff.

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 10000;
const STEADY_MS = 5000; // A server that accepts and then closes must not reset the backoff.

export class Link {
  onState = () => {}; // "connecting", "open", "waiting" with the delay, or "locked".
  onEvent = () => {};
  onAudio = () => {};
  onDrop = () => {};
  #socket;
  #listening;
  #timer;
  #failures = 0;

  get isOpen() { return this.#socket?.readyState === WebSocket.OPEN; }

  connect(key) {
    this.#drop();
    const url = new URL("v1/stream", document.baseURI);
    url.protocol = url.protocol === "https:" ? "wss:" : "ws:";
    if (key) url.searchParams.set("api_key", key);
    const socket = (this.#socket = new WebSocket(url));
    const { signal } = (this.#listening = new AbortController());
    let openedAt = Infinity;
    let error;
    socket.binaryType = "arraybuffer";
    this.onState("connecting");

    socket.addEventListener("open", () => {
      openedAt = performance.now();
      this.onState("open");
    }, { signal });
    socket.addEventListener("message", ({ data }) => {
      if (typeof data !== "string") return this.onAudio(data);
      const event = JSON.parse(data);
      if (event.done) this.#failures = 0;
      error = event.error;
      if (error) socket.close(); // So that nothing more is sent into it.
      this.onEvent(event);
    }, { signal });
    socket.addEventListener("close", () => {
      this.#drop();
      if (error?.status === "UNAUTHENTICATED") return this.onState("locked");
      if (performance.now() - openedAt > STEADY_MS) this.#failures = 0;
      const backoffMs = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** this.#failures++);
      // Jitter, or every page that a router drops comes back at once.
      const delayMs = Math.max(error?.retryAfterMs ?? 0, backoffMs * (1 - Math.random() / 4));
      this.#timer = setTimeout(() => this.connect(key), delayMs);
      this.onState("waiting", delayMs);
    }, { signal });
  }

  send(request) {
    if (this.isOpen) this.#socket.send(JSON.stringify(request));
  }

  #drop() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#listening.abort();
    this.#socket.close();
    this.#socket = null;
    this.onDrop();
  }
}
