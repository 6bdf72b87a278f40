"""The words of each language, and what its regions do differently."""

from serve_app.text.normalize.european.tables import de, es, fr, it, pt
from serve_app.text.normalize.european.tables.locale import Locale

LOCALES: dict[str, Locale] = de.LOCALES | es.LOCALES | fr.LOCALES | it.LOCALES | pt.LOCALES
LANGUAGES = ("es", "fr", "de", "pt", "it")
