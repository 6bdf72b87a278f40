"""English by kind (model-labelled): each written line, then its reading, indented."""

import random

import pytest
import regex

from serve_app.text.reader import Reader, say

KINDS = {
    "addresses": r"""
Send it to 58 Juniper Cir, Apt 3B, Raleigh, NC 27607.
  Send it to fifty eight Juniper Circle, Apartment three B, Raleigh, North Carolina two seven six
  zero seven.
We are in Tulsa, OK and Fort Wayne, IN.
  We are in Tulsa, Oklahoma and Fort Wayne, Indiana.
Dr. Amy Chen, MD, is at 900 SW 5th Ave. Thanks Bob, OK?
  Doctor Amy Chen, M D, is at nine hundred Southwest fifth Avenue. Thanks Bob, okay?
Is it EC1V 9LB, LS6 2ML or M5J 2W4?
  Is it E C one V nine L B, L S six two M L or M five J two W four?
Take I-95 N to Hwy 290 W, then Rt. 9.
  Take I ninety five North to Highway two ninety West, then Route nine.
""",
    "identifiers": r"""
Invoice INV-2025-0093 is for order #114-0098231.
  Invoice I N V, two zero two five, zero zero nine three is for order number one one four, zero
  zero nine eight two three one.
Your confirmation code is QXRTPA.
  Your confirmation code is Q X R T P A.
Your IBAN is GB33 BUKB 2020 1555.
  Your IBAN is G B three three, B U K B, two zero two zero, one five five five.
The reference for your transfer is 20250314-7781.
  The reference for your transfer is two zero two five zero three one four, seven seven eight one.
Flight DL 2210 has seats 14C-14E.
  Flight D L twenty two ten has seats fourteen C to fourteen E.
""",
    "one-time codes": r"""
392 018 is your Acme login code.
  three nine two, zero one eight is your Acme login code.
Use 4471 as your temporary PIN.
  Use four four seven one as your temporary PIN.
The code that we sent to your phone is 3041.
  The code that we sent to your phone is three zero four one.
2024 is the year of the code.
  twenty twenty four is the year of the code.
""",
    "dates": r"""
The Visa expires 11/28, and the offer expires 10/31.
  The Visa expires November twenty twenty eight, and the offer expires ten thirty one.
Sales rose in Q4'24 and FY2023-24.
  Sales rose in Q four twenty four and F Y twenty twenty three to twenty four.
It runs Nov 28-Dec 2, or 6/1-6/30.
  It runs November twenty eighth to December second, or June first to June thirtieth.
""",
    "hours": r"""
Mon-Fri 8 AM-6 PM, Sat 9a-1p, Sun closed.
  Monday to Friday eight A M to six P M, Saturday nine A M to one P M, Sunday closed.
Thu: 5pm-midnight
  Thursday: five P M to midnight
Open Tues.-Sat., 7 a.m.-10 p.m.
  Open Tuesday to Saturday, seven A M to ten P M.
""",
    "durations": r"""
The ferry takes 1h 05m, or 2h30m.
  The ferry takes one hour five minutes, or two hours thirty minutes.
It times out in 15m.
  It times out in fifteen minutes.
The pool is 25m long, and 5m people came.
  The pool is twenty five meters long, and five million people came.
""",
    "rates": r"""
It fell 50 bps to 4.75%, at $12/user/month.
  It fell fifty basis points to four point seven five percent, at twelve dollars per user per
  month.
One dollar is 0.92 EUR.
  One dollar is zero point nine two euros.
It covers 3 yrs/36,000 mi at $412/sq ft.
  It covers three years, thirty six thousand miles at four hundred and twelve dollars per square
  foot.
""",
    "doses": r"""
Take 1 tab PO BID, then q4-6h PRN.
  Take one tablet by mouth twice a day, then every four to six hours as needed.
Give 7.5 mL of 400mg/5mL, or 100 mg/5 mL.
  Give seven point five milliliters of four hundred milligrams per five milliliters, or one
  hundred milligrams per five milliliters.
Give Tylenol IV and 2,000 IU.
  Give Tylenol I V and two thousand international units.
Take 5/325 mg x 7 days.
  Take five slash three hundred and twenty five milligrams for seven days.
Place a BID now.
  Place a B I D now.
""",
    "ranges": r"""
Allow 5~7 days at -5~0°C.
  Allow five to seven days at minus five to zero degrees Celsius.
It is about ~200, for $150~200.
  It is about two hundred, for one hundred and fifty to two hundred dollars.
""",
    "mail": r"""
Write to hr_eu+jobs@acme.io or o'neil@uni.edu.
  Write to H R underscore E U plus jobs at acme dot I O or O apostrophe neil at uni dot E D U.
Edit .env in C:\Users\Ana.
  Edit dot env in C colon backslash Users backslash Ana.
""",
    "numerals": r"""
Louis XVI met Charles I.
  Louis the sixteenth met Charles the first.
Tell Henry I said the part I like is Part II.
  Tell Henry I said the part I like is Part two.
Super Bowl LVIII, Frozen II and Tom Hale III.
  Super Bowl fifty eight, Frozen two and Tom Hale the third.
Malcolm X wore an XL.
  Malcolm X wore an X L.
""",
    "scores": r"""
They are 9-7 and won 24-21.
  They are nine and seven and won twenty four to twenty one.
He is hitting .322, and got 18/20.
  He is hitting three twenty two, and got eighteen out of twenty.
Dilute it 1:10 at 1:10.
  Dilute it one to ten at one to ten.
""",
    "maths": r"""
If 3y - 7 = 11, f(x) = 2x² - x.
  If three y minus seven equals eleven, f of x equals two x squared minus x.
The area is πr², or 6.02e23.
  The area is pi r squared, or six point zero two times ten to the power of twenty three.
""",
    "keys": r"""
Press Cmd+Shift+4 or Esc.
  Press Command plus Shift plus four or Escape.
Dial *86, then press the # key.
  Dial star eight six, then press the pound key.
Run ls -la --color.
  Run ls dash L A dash dash color.
""",
    "titles": r"""
Gov. Ruiz met Maj. Gen. Holt and Ms Cho.
  Governor Ruiz met Major General Holt and Miz Cho.
The min. age is 18, with a $25 min. spend and a 5 min wait.
  The minimum age is eighteen, with a twenty five dollar minimum spend and a five minute wait.
""",
    "capitals": r"""
NEVER give IT to ANYONE.
  never give it to anyone.
Ask the IT team in the US for the PDFs.
  Ask the I T team in the U S for the P D F's.
CALL US NOW, I AM NOT JOKING.
  call us now, I am not joking.
NASA, USPS and M&A use USB-C. DON'T.
  NASA, U S P S and M and A use U S B C. don't.
""",
}
ROWS = [
    pytest.param(written, " ".join(said.split()), id=kind)
    for kind, table in KINDS.items()
    for written, said in regex.findall(r"(?m)^(\S.*)\n((?:  .*\n)+)", table)
]
WORDS = [word for row in ROWS for word in row.values[0].split()]
MAX_WORDS_AHEAD = 7


@pytest.mark.parametrize(("written", "said"), ROWS)
def test_line_whole_and_by_character(written, said):
    assert say(written, "en-US") == said
    reader = Reader("en-US")
    words = [word for char in written for word in reader.push(char)] + reader.flush()
    assert "".join(word.text for word in words).strip() == said


def test_words_in_any_order_leave_no_digit_or_sign_and_wait_little():
    reader, num_held = Reader("en-US"), 0
    for written in random.Random(3).choices(WORDS, k=5000):
        words = reader.push(written + " ")
        num_held += 1 - len(words)
        assert num_held <= MAX_WORDS_AHEAD
        assert not any(regex.search(r"[\d#*~+$%^_&=/@]", word.text) for word in words)


@pytest.mark.parametrize(
    "text", ["Thanks, Max. ", "I think I can, and it's OK ", "A work of art. "]
)
def test_plain_words_do_not_wait(text):
    assert len(Reader("en-US").push(text)) == len(text.split())


def test_unit_is_read_when_no_language_is_named():
    assert say("Please take 5 mg with water.", "auto") == "Please take five milligrams with water."


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Key in 362-815 now.", "Key in three six two, eight one five now."),
        ("It is an Airbus 321-200.", "It is an Airbus three twenty one two hundred."),
        ("See pages 112-180.", "See pages one hundred and twelve to one hundred and eighty."),
    ],
)
def test_two_odd_groups_are_a_range_only_where_something_says_so(text, said):
    assert say(text, "en") == said


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("He is 12st 6lb.", "He is twelve stone six pounds."),
        ("She was 9 st 2 lb.", "She was nine stone two pounds."),
        ("I weigh 13st now.", "I weigh thirteen stone now."),
        ("We lost 1st place.", "We lost first place."),
        ("India were 154-3.", "India were one hundred and fifty four for three."),
        ("Wales were 24-7 ahead.", "Wales were twenty four to seven ahead."),
        ("It is a 2 hr 10 min flight.", "It is a two hour ten minute flight."),
        ("It is a 2hr 10min flight.", "It is a two hour ten minute flight."),
        ("It takes 2 hr 10 min today.", "It takes two hours ten minutes today."),
        ("Order 50 mcg refills.", "Order fifty microgram refills."),
        ("Take 50 mcg daily.", "Take fifty micrograms daily."),
        ("A Ford F-250 and two F-150s.", "A Ford F two fifty and two F one fifties."),
    ],
)
def test_weights_innings_sizes_and_models(text, said):
    assert say(text, "en-GB") == said
