"""Tags such as [laugh], which some models act out."""

import regex

from serve_app.text.markup.scanner import Match, Rules, Scanner
from serve_app.text.tagged import Tagged

_SAME = [("laugh", "laughs", "laughter"), ("clear throat", "clears throat")]
_SAME += [(name, f"{name}s") for name in ("chuckle", "cough", "gasp", "groan", "sigh", "sniff")]


def rules_for(tags: frozenset[str]) -> Rules:
    own = {name: tag for same in _SAME for tag in same if tag in tags for name in same}
    own |= {tag.lower(): tag for tag in tags}
    rules, names = Rules(), "|".join(map(regex.escape, sorted(own)))

    def keep(scan: Scanner, match: Match) -> bool:
        if not scan.is_in_code:
            scan.out.write_tagged(Tagged("sound", f"[{match[1]}]", f"[{own[match[1].lower()]}]"))
        return not scan.is_in_code

    if tags:
        rules.on("[", rf"\[((?ai:{names}))\](?P<next>[^(])")(keep)  # Not a link's words.
    return rules
