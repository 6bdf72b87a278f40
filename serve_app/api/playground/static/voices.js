// The list of voices.

export function showVoices(select, voices) {
  const [chosen] = select.selectedOptions;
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
  // One that has gone stays chosen, so that the server says so and no other speaks in its place.
  if (![...select.options].some(({ value }) => value === chosen.value)) select.add(chosen);
  select.value = chosen.value;
}

export const chosenVoice = (select) => JSON.parse(select.value || "{}");
