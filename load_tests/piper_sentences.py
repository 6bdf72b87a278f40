"""Sentences of 15 words and of 40."""

SHORT = (
    "The morning train was late again, so we walked along the river to the office.",
    "Please keep your ticket with you until you have left the station at the end.",
    "Several of the older houses on this street were built before the bridge was finished.",
    "I can move your appointment to the afternoon if that would be easier for you.",
    "When the rain finally stopped, the children ran outside to look for their lost ball.",
)
LONG = (
    "The committee met on a cold morning in the old town hall, and after several hours of patient "
    "argument about the cost of the new bridge, its members agreed to ask the engineers for a "
    "much simpler and cheaper plan.",
    "If you would like to change the date of your journey, please keep your ticket and the card "
    "that you paid with close at hand, because we will need both of them before we can offer you "
    "another seat today.",
    "Nobody in the village could remember a summer as dry as that one, when the river shrank to a "
    "thin brown stream and the farmers drove their cattle many miles each evening to find water "
    "in the distant northern hills.",
)
