// Joins the page's controls to its parts. What it shows is drawn from their state at each step.

import { Chart, STEP_MS } from "./chart.js";
import { Client, Player } from "./firstword.js";
import { HIGH_MS, LOW_MS, Speaker } from "./speaker.js";
import { Transcript } from "./transcript.js";
import { Typist } from "./typist.js";
import { chosenVoice, showVoices } from "./voices.js";
import { Waterfall } from "./waterfall.js";

const SAMPLE = "Hello! This is Firstword. It starts to speak before the sentence ends, and it reads $4.50 as you would.";

const $ = (id) => document.getElementById(id);
const options = () => ({
  ...chosenVoice($("voice")),
  style: $("style").value.trim(),
  speed: $("speed").valueAsNumber,
});

// The speaker retries, for as long as it takes and with a notice.
const client = new Client(new URL(".", document.baseURI), { maxRetries: 0 });
const transcript = new Transcript($("words"));
const waterfall = new Waterfall($("waterfall"), $("total"));
const chart = new Chart($("chart"));
const notices = { key: "", voices: "" }; // Each lasts until the voices load.
let player, speaker;

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

async function loadVoices() {
  try {
    showVoices($("voice"), await client.voices());
    notices.key = notices.voices = "";
  } catch (error) {
    const isLinksFault = error.status === "UNAUTHENTICATED" || error.status === "UNAVAILABLE";
    if (!isLinksFault) notices.voices = `The voices did not load: ${error.message}`;
  }
}

function showLink(state, delayMs = 0) {
  $("link").dataset.state = state;
  write("link", {
    connecting: "Connecting",
    open: "Connected",
    waiting: `Reconnecting in ${(delayMs / 1000).toFixed(1)} s`,
    locked: "Needs an API key",
  }[state]);
  if (state === "locked") notices.key = client.apiKey ? "The server refused this API key." : "Enter an API key.";
  if (state === "open") loadVoices();
}

function show() {
  const { bufferedMs, underruns, isPlaying } = player;
  let state = "Idle";
  if (isPlaying) state = "Playing";
  else if (speaker.isAwaitingText && !bufferedMs) state = "Waiting for text";
  else if (speaker.isBusy || bufferedMs) state = "Buffering";
  write("state", state);
  write("buffered", `${(bufferedMs / 1000).toFixed(2)} s`);
  write("underruns", String(underruns));
  $("underruns").classList.toggle("bad", underruns > 0);
  write("speed-shown", `${options().speed.toFixed(2)}×`); // Going back restores it with no event.
  write("notice", notices.key || speaker.notice || notices.voices);
}

function showProgress() {
  speaker.advance();
  transcript.show(player.heardMs);
  if (!player.isPlaying) transcript.dim();
}

function listen() {
  // What is typed or pressed while the player opens waits for it.
  const whenReady = (act) => (...values) => (speaker ? act(...values) : ready.then(() => speaker && act(...values)));
  const say = whenReady((text, isComplete) => speaker.say(text, isComplete));
  const changeSettings = whenReady(() => speaker.changeSettings());
  const typist = new Typist($("text"), say, () => $("live").checked);
  const useKey = whenReady(() => {
    const key = $("key").value.trim();
    if (key === client.apiKey) return;
    client.apiKey = key;
    client.connect();
    changeSettings();
  });
  const stop = whenReady(() => {
    speaker.stop();
    typist.forget();
    transcript.dropUnsaid();
  });
  const speak = whenReady(() => {
    if (!$("text").value.trim()) $("text").value = SAMPLE;
    stop();
    transcript.clear();
    useKey();
    say($("text").value, true);
  });

  $("speak").addEventListener("click", speak);
  $("stop").addEventListener("click", stop);
  $("text").addEventListener("input", () => player?.wake());
  for (const id of ["voice", "style", "speed"]) $(id).addEventListener("change", changeSettings);
  $("live").addEventListener("change", () => typist.rest());
  $("key").addEventListener("change", useKey);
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
  player = await Player.open(client, { lowMs: LOW_MS, workletUrl: new URL("firstword.js", import.meta.url) });
  player.onProgress = showProgress;
  speaker = new Speaker(player, options);
  speaker.onWords = (words) => transcript.add(words);
  speaker.onCut = (ms) => transcript.dropFrom(ms);
  speaker.onUnsaid = (text) => transcript.strikeOut(text);
  speaker.onFirstPacket = (parts) => waterfall.show(parts);
  client.apiKey = $("key").value.trim();
  client.onState = showLink;
  client.connect();
  setInterval(() => {
    speaker.advance();
    show();
    chart.step(player.bufferedMs, player.underruns);
  }, STEP_MS);
}

write("watermarks", `${LOW_MS} ms and ${HIGH_MS / 1000} s`);
listen();
const ready = start().catch((error) => {
  write("notice", `No sound can be played: ${error.message}`);
  write("link", "Not connected");
  $("speak").disabled = $("stop").disabled = true;
});
