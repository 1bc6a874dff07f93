"""What a voice is given for a model's text, after the splitter has cut it into phrases."""

import re

import pytest
from piper import PhonemeType, PiperConfig, PiperVoice

from antiphon_pipeline.languages.phrases import PhraseSplitter
from antiphon_pipeline.languages.speakable import speakable
from antiphon_pipeline.speech.piper import for_espeak

LEAD_IN = "one two three four five six seven".split()


def said(text, language="en"):
    splitter = PhraseSplitter()
    phrases = [phrase for each in text for phrase in splitter.feed(each)] + splitter.flush()
    return " ".join(filter(None, (speakable(phrase, language, None) for phrase in phrases)))


def cases(table):
    rows = [row.strip().replace("\\n", "\n").split(" => ") for row in table.strip().splitlines()]
    return pytest.mark.parametrize(("written", "spoken"), rows, ids=[row[0] for row in rows])


@cases(r"""
    Open 9am-5pm, Mon-Fri. => Open 9 AM to 5 PM, Monday to Friday.
    Mon. - Fri. 9 a.m. - 5 p.m. and Sat 10–2 => Monday to Friday 9 AM to 5 PM and Saturday 10 to 2
    Wed 09:00-17:30 => Wednesday 9 AM to 5 30 PM
    Jan 5-7, or Dec 28 - Jan 3 => January 5th to 7th, or December 28th to January 3rd
    11:30am-noon => 11 30 AM to noon
    $5-10, or 500-1000 points => 5 to 10 dollars, or 500 to 1000 points
    10%-20% in 2024-2025 => 10 percent to 20 percent in 20 24 to 20 25
    Step 1 - 5 minutes => Step 1, 5 minutes
    Total $40 - 2 items => Total 40 dollars, 2 items
    10 - 3 = 7 => 10 minus 3 = 7
""")
def test_a_dash_is_a_range_only_between_two_of_a_kind(written, spoken):
    assert said(written) == spoken


@cases(r"""
    Your balance is $-42.10. => Your balance is minus 42 dollars and 10 cents.
    -£5 or USD -3 => minus 5 pounds or minus 3 US dollars
    -5 to -2°F => minus 5 to minus 2 degrees Fahrenheit
    - $5 a day => 5 dollars a day
    ₹1,00,000 => 1 lakh rupees
    €5,50 or 20 € or $20 CAD => 5 euros and 50 cents or 20 euros or 20 Canadian dollars
    10 000 € => 10,000 euros
    a $20 fee => a 20 dollar fee
    kids <12 => kids less than 12
""")
def test_signs_and_currencies_are_heard(written, spoken):
    assert said(written) == spoken


@cases(r"""
    Press * to go back or # to finish. => Press star to go back or hash to finish.
    Dial *67 or *123# => Dial star 6 7 or star 1 2 3 hash
    Dial *#06# => Dial star hash 0 6 hash
    Press **#** or **\*** => Press hash or star
    It is *really* 3 * 4, so *5 items* stay => It is really 3 times 4, so 5 items stay
    # We are #1 in C# => We are number 1 in C sharp
""")
def test_keys_are_told_from_markup(written, spoken):
    assert said(written) == spoken


@cases(r"""
    Order 12345-678 => Order 1 2 3 4 5, 6 7 8
    The code is 482913. => The code is 4 8 2, 9 1 3.
    07700 900123 => 0 7 7 0 0, 9 0 0, 1 2 3
    The ZIP code is 90210. => The ZIP code is 9 0 2 1 0.
    +14155550132 ext. 204 => plus 1, 4 1 5, 5 5 5, 0 1 3 2 extension 2 0 4
    Your code is:\n\n**1994** => Your code is: 1 9 9 4
    The card ending in 4242 => The card ending in 4 2 4 2
    SW1A 1AA or INV-2024-001 => S W 1 A, 1 A A or I N V, 2 0 2 4, 0 0 1
    **Order #:** 1234 => Order number: 1 2 3 4
    Call 911 => Call 9 1 1
""")
def test_codes_are_said_digit_by_digit(written, spoken):
    assert said(written) == spoken


@pytest.mark.parametrize(
    "text",
    [
        "Please order 250 units.",
        "You have 48213 points of 100000.",
        "The number of seats is 1250 and the population is 48213.",
        "With that code the price is 1250.",
        "COVID-19, vitamin B12 and a 4K TV",
        "Sun protection matters in Sun Valley, said Jan.",
        "No. 4 people is too many, with 5 in line.",
        "Size XL is the part I need, so tell Henry I called.",
    ],
)
def test_quantities_and_words_that_resemble_a_notation_stay(text):
    assert said(text) == text


@cases(r"""
    jo-ann_lee@example.co.uk => jo dash ann underscore lee at example dot co dot U K
    **j.li42+x@firm.de** => J dot li 4 2 plus X at firm dot D E
    https://www.example.com/help/log-in. => example dot com slash help slash log dash in.
    192.168.1.1 => 1 9 2 dot 1 6 8 dot 1 dot 1
""")
def test_addresses_can_be_written_down(written, spoken):
    assert said(written) == spoken


@cases(r"""
    | Plan | A | B |\n|---|---|---|\n| SSO | ❌ | ✅ | => Plan, A, B. SSO, no, yes.
    | Seats | — | ✔️ | => Seats, none, yes.
    Wi-Fi: ✅\nPets: ❌ => Wi-Fi: yes Pets: no
    - Balcony ✓\n- Lift ✗ => Balcony, yes Lift, no
    ❌ Smoking => no: Smoking
    ✅ Booked! 🎉\n❌ Payment failed => Booked! Payment failed
    - ✅ Free returns.\n- ❌ Free shipping. => Free returns. no: Free shipping.
    ❌ Refunds with no receipt\n❌ No pets => no: Refunds with no receipt No pets
    Use **Blue*Sky7** or Tea#42 => Use Blue star Sky7 or Tea hash 42
    The password is *a_b7. => The password is star a underscore b7.
    The password is *case sensitive*. => The password is case sensitive.
    Order#4417 => Order number 4 4 1 7
    Reply <stop> to <b>opt</b> <a href="x">out</a> => Reply stop to opt out
    Only ~~$50~~ $40 => Only 40 dollars
    It was ~~$50~~, now <s>$45</s> $40 => It was 50 dollars, now 40 dollars
    ~~Free, and fast. Order today~~ Sold out. => Sold out.
    Rated ⭐⭐⭐⭐ => Rated 4 stars
""")
def test_marks_with_a_meaning_are_heard(written, spoken):
    assert said(written) == spoken


@cases(r"""
    $20/month or $8/user/mo => 20 dollars per month or 8 dollars per user per month
    4g/day at 20 km/h => 4 grams per day at 20 kilometers per hour
    10x10 or 8.5" x 11" => 10 by 10 or 8.5 inches by 11 inches
    2½ lbs. of it and 1/2 tsp => 2 and a half pounds of it and one half teaspoon
    3/4 cup or 2/3 tsp => 3 quarters cup or 2 thirds teaspoon
    120/80 or 4.5/5 => 120 over 80 or 4.5 out of 5
    World War II and Henry VIII => World War 2 and Henry the 8th
    Our Dentist Dr. Lee, 5 W Main St => Our Dentist Doctor Lee, 5 W Main Street
    an IV drip => an I V drip
    12 Elm Dr. near St. Mary's => 12 Elm Drive near Saint Mary's
""")
def test_measures_and_numerals_are_put_in_words(written, spoken):
    assert said(written) == spoken


@cases(r"""
    03/15/2027 or 15.03.2027 => March 15th, 20 27 or March 15th, 20 27
    03/04/2027 => 3, 4, 20 27
    Book 2027-01-05 14:30:00? => Book January 5th, 20 27 at 2 30 PM?
    Book 2027-01-05T14:30? => Book January 5th, 20 27 at 2 30 PM?
    2027-01-05T09:05:00.123-05:00 => January 5th, 20 27 at 9 oh 5 AM UTC minus 5
    2027-01-05 08:30-09:30 => January 5th, 20 27 at 8 30 AM to 9 30 AM
    It runs 1:30:00 from 14:30:00 => It runs 1 hour 30 minutes from 2 30 PM
    Tue 5 Jan => Tuesday the 5th of January
""")
def test_dates_are_said_without_guessing_their_order(written, spoken):
    assert said(written) == spoken


@pytest.mark.parametrize(
    "text",
    ["your PIN for the card is 4821", "World War II", "press * now", "Mon - Fri", "850 sq ft"],
)
def test_the_first_phrase_is_not_cut_inside_a_notation(text):
    for length in range(len(LEAD_IN) + 1):
        whole = " ".join([*LEAD_IN[:length], text])
        assert said(whole) == speakable(whole, "en", None)


def test_pronunciations_outrank_the_rules_for_symbols():
    words = {"#": "pound", "C#": "see sharp", "Sat": "S A T"}
    assert (
        speakable("Press 1# for C# or SAT.", "en", words) == "Press 1 pound for see sharp or S A T."
    )


@cases("""
    Shall I void invoice 2024-11? => Shall I void invoice 2 0 2 4, 1 1?
    Your policy is 2019-07, due 2027-01. => Your policy is 2 0 1 9, 0 7, due January 20 27.
    I'll order 1500 for you. => I'll order 1500 for you.
    Would you like to claim 12345? => Would you like to claim 12345?
    Add it to order 1500. => Add it to order 1 5 0 0.
""")
def test_the_words_before_a_number_tell_a_code_from_a_month_or_a_quantity(written, spoken):
    assert said(written) == spoken


def test_a_code_keeps_its_label_while_the_model_stalls():
    splitter = PhraseSplitter()
    assert splitter.feed("Your PIN is:") + splitter.flush_sentence() == []
    assert splitter.feed(" 4821. ") == ["Your PIN is: 4821. "]


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("de", "-42,10 €, 9-17 Uhr, * oder #", "minus 42,10 Euro, 9 bis 17 Uhr, Stern oder Raute"),
        ("de", "2027-01-05T14:30, Code 482913", "5. Januar 2027, 14:30, Code 4 8 2, 9 1 3"),
        ("fr", "jo-ann@firme.com, 2 kg", "jo tiret ann @ firme point com, 2 kilogrammes"),
        ("es", "| SSO | ❌ | ✅ |", "SSO, no, sí."),
        ("hi", "| * या # | ✅ |", "* या #, ✅."),
        (
            "",
            "Press * or # for jo_lee@firm.com, 9am-5pm",
            "Press * or # for jo_lee@firm.com, 9am-5pm",
        ),
    ],
)
def test_other_voices_get_no_english_words(language, written, spoken):
    assert said(written, language) == spoken


@pytest.mark.parametrize(
    ("written", "letters"),
    [("AB12A9", 2), ("Seat 12A is free", 1), ("a.b@firm.com", 1), ("A 5 dollar fee. A cat.", 0)],
)
def test_espeak_tells_the_letter_a_from_the_article(written, letters):
    # Through a voice, since espeak crashes if a process initializes it twice.
    voice = PiperVoice(None, PiperConfig(0, 1, 22_050, "en", {}, PhonemeType.ESPEAK))
    sentences = voice.phonemize(for_espeak(said(written), "en"))
    phonemes = " ".join(map("".join, sentences))
    assert len(re.findall(r"(?<!\S)ˈeɪ(?![^\s,.])", phonemes)) == letters
