// The list of voices.

export function showVoices(select, voices) {
  const chosen = select.value;
  const groups = new Map();
  for (const { id, name, model, languages } of voices) {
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
