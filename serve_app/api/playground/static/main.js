// Joins the page's controls to its parts.

import { Chart, STEP_MS } from "./chart.js";
import { Link } from "./link.js";
import { hasSpeech } from "./passages.js";
import { HIGH_MS, LOW_MS, Player } from "./player.js";
import { Speaker } from "./speaker.js";
import { Transcript } from "./transcript.js";
import { Typist } from "./typist.js";
import { chosenVoice, loadVoices } from "./voices.js";
import { Waterfall } from "./waterfall.js";

const $ = (id) => document.getElementById(id);
const key = () => $("key").value.trim();
const tell = (message) => write("notice", message);

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

const link = new Link();
const player = new Player();
const speaker = new Speaker(link, player, () => ({
  ...chosenVoice($("voice")),
  style: $("style").value.trim(),
  speed: $("speed").valueAsNumber,
}));
const transcript = new Transcript($("words"));
const waterfall = new Waterfall($("waterfall"), $("total"));
const chart = new Chart($("chart"));

function showLink(state, delayMs = 0) {
  $("link").dataset.state = state;
  write("link", {
    connecting: "Connecting",
    open: "Connected",
    waiting: `Reconnecting in ${(delayMs / 1000).toFixed(1)} s`,
    locked: "Needs an API key",
  }[state]);
  if (state === "locked") tell(key() ? "The server refused this API key." : "Enter an API key.");
  if (state !== "open") return;
  speaker.advance();
  loadVoices($("voice"), key()).catch((error) => tell(`The voices did not load: ${error.message}`));
}

function showBuffer() {
  const { bufferedMs, underruns, isPlaying } = player;
  let state = "Idle";
  if (isPlaying) state = "Playing";
  else if (speaker.isAwaitingText && !bufferedMs) state = "Waiting for text";
  else if (speaker.isBusy || bufferedMs) state = "Buffering";
  write("state", state);
  write("buffered", `${(bufferedMs / 1000).toFixed(2)} s`);
  write("underruns", String(underruns));
  $("underruns").classList.toggle("bad", underruns > 0);
}

function showProgress() {
  speaker.advance();
  transcript.show(player.playedMs - (player.isPlaying ? player.latencyMs : 0));
  if (!player.isPlaying) transcript.dim();
}

function listen() {
  const typist = new Typist($("text"), speaker, () => $("live").checked);
  const stop = () => {
    speaker.stop();
    typist.forget();
    transcript.dropUnsaid();
    showBuffer();
  };
  const speak = () => {
    stop();
    transcript.clear();
    const text = $("text").value;
    if (!hasSpeech(text)) return tell("Type or paste some words first.");
    if ($("link").dataset.state !== "locked") tell("");
    player.wake();
    speaker.say(text, true);
  };
  // Options are fixed for an utterance, so the next word starts a new one.
  const endUtterance = () => speaker.say("", true);

  $("speak").addEventListener("click", speak);
  $("stop").addEventListener("click", stop);
  $("text").addEventListener("input", () => {
    player.wake();
    if (link.isOpen) tell("");
  });
  for (const id of ["voice", "style", "speed"]) $(id).addEventListener("change", endUtterance);
  $("live").addEventListener("change", () => {
    typist.forget();
    endUtterance();
  });
  $("key").addEventListener("change", () => {
    tell("");
    link.connect(key());
  });
  document.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") stop();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      speak();
    }
  });
}

async function start() {
  if (!window.AudioWorklet) {
    throw new Error(window.isSecureContext
      ? "this browser has no AudioWorklet."
      : "browsers offer AudioWorklet only on a secure origin. Open this page over HTTPS, or at localhost.");
  }
  await player.open();
  link.onState = showLink;
  player.onProgress = showProgress;
  speaker.onWords = (words) => transcript.add(words);
  speaker.onFirstPacket = (parts) => waterfall.show(parts);
  speaker.onProblem = tell;
  listen();
  link.connect(key());
  setInterval(() => {
    speaker.advance(); // An empty buffer is reported too, and the worklet is silent then.
    showBuffer();
    chart.step(player.bufferedMs, player.underruns);
  }, STEP_MS);
}

const showSpeed = () => write("speed-shown", `${$("speed").valueAsNumber.toFixed(2)}×`);
$("speed").addEventListener("input", showSpeed);
showSpeed();
write("watermarks", `${LOW_MS} ms and ${HIGH_MS / 1000} s`);
start().catch((error) => {
  tell(`No sound can be played: ${error.message}`);
  write("link", "Not connected");
  $("speak").disabled = $("stop").disabled = true;
});
