// The list of voices.

export async function loadVoices(select, key) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch("v1/audio/voices", { headers });
  if (response.status === 401) return; // The socket says so too.
  const body = await response.json();
  if (!response.ok) throw new Error(body.error?.message ?? response.statusText);

  const chosen = select.value;
  const groups = new Map();
  for (const { id, name, model, languages } of body.voices) {
    if (!groups.has(model)) {
      groups.set(model, Object.assign(document.createElement("optgroup"), { label: model }));
    }
    const isPlain = languages.length !== 1 || name.replace("_", "-").startsWith(languages[0]);
    const label = isPlain ? name : `${name} (${languages[0]})`;
    groups.get(model).append(new Option(label, JSON.stringify({ model, voice: id })));
  }
  select.replaceChildren(new Option("Default", ""), ...groups.values());
  select.selectedIndex = Math.max(0, [...select.options].findIndex((o) => o.value === chosen));
}

export const chosenVoice = (select) => JSON.parse(select.value || "{}");
