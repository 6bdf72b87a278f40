// Compiled against the installed package, and never run.

import { Client, Player, type Done } from "firstword-client";

const client = new Client("http://localhost:8000", { apiKey: "key", WebSocket });
const speech = client.speak("Hello.", { encoding: "mulaw", sampleRate: 8000, wordTimings: true });
for await (const packet of speech) packet satisfies Uint8Array;
(await speech.finished) satisfies Done;
(await Player.open(client)).interrupt() satisfies string;
// @ts-expect-error
client.speak("Hello.", { encoding: "ogg" });
// @ts-expect-error
speech.send(5);
