"""The phrases of which a yes is made, spelled as `spelling.tokens` gives them."""

import re
from enum import Enum, auto


class Phrase(Enum):
    YES = auto()
    ASSENT = auto()
    """Agreement that is not the word yes."""
    PRAISE = auto()
    """It may be about the thing and not the action: "it works" refuses to have a card blocked."""
    COURTESY = auto()
    """It goes with a yes, but alone may be a polite no."""
    NOW = auto()
    """A correction, if the question named a time."""
    FILLER = auto()
    """At the end of an answer, it shows that more is to come."""


THAT_IS = r"(?:thats(?: all)?|(?:that|all of that) is)"
IT_IS = r"(?:its(?: all)?|everythings|(?:it|this|all|everything) is|all)"
VERY = r"(?:(?:all|just|really|very|so|quite|absolutely|exactly|totally|perfectly|completely) )?"
GOOD = (
    r"(?:good|great|fine|perfect|(?:about |all )?right|correct|lovely|wonderful|excellent|awesome"
    r"|brilliant|fantastic|ok|okay|alright)"
)
BY_ME = r"(?: (?:by|with|for|to) (?:me|us))?"
PHRASES = {
    Phrase.YES: [
        r"ye+s+|yeah?|yeh|yah|yep|yup|aye|y|affirmative",
        r"ja|jawohl|oui|ouais|sí|sì|sim|はい|是的|是|对|👍(?: [🏻-🏿])?",
    ],
    Phrase.ASSENT: [
        r"o k|okey dokey|alright|alrighty|all right|very well|uh huh|mm? hmm|mhm",
        r"(?:for )?sure(?: thing)?|of course|by all means|you bet|gladly",
        r"absolutely|(?:most )?(?:definitely|certainly)|totally|exactly|precisely|indeed",
        rf"{VERY}(?:correct|perfect|excellent|wonderful|fantastic|brilliant|lovely|great|awesome)",
        rf"(?:fine|good|ok|okay|very good){BY_ME}|spot on|100 percent",
        r"(?:that )?sounds like a plan|right|i (?:do|would)|^positive",
        # "That's okay" and "that's fine, thanks" often decline.
        rf"{THAT_IS} (?!ok|alright|all right|(?<=all )right|fine thank){VERY}{GOOD}{BY_ME}",
        rf"{THAT_IS} (?:exactly )?(?:the 1|what i (?:want|wanted|need|said|asked for))",
        rf"(?:(?:that (?:all )?)?sounds?|that (?:all )?(?:looks|seems)) {VERY}{GOOD}{BY_ME}",
        rf"that works{BY_ME}|(?:that )?suits me",
        rf"(?:that(?: would| will| should|d|ll)|it would) (?:be {VERY}(?:{GOOD}|nice)|work)",
        r"(?:you|youve|you have) got (?:it|that)(?: right)?|(?:youre|you are) (?:right|correct)",
        r"(?:i |(?<!to ))confirm(?= $| please| thank)|confirmed|i agree|agreed",
        rf"(?:im|i am) (?:{VERY}(?:sure|certain|positive)|(?:ok|okay|fine|good) with that)",
        r"(?:go (?:right )?(?:ahead|for it|on then)|proceed)(?: with that)?|id (?:like|love) that",
        r"do (?:it|that|so|this)|make it (?:so|happen)|please do",
        r"lets go with that|^please(?= $)",
        r"genau|richtig|(?:das )?(?:stimmt|passt)|das ist (?:richtig|gut)|einverstanden|gerne?",
        r"in ordnung|natürlich|klar|mach das|machen sie das",
        r"daccord|bien sûr|cest (?:ça|bon|correct|exact|parfait)|allez y|vas y|parfait",
        r"tout à fait|exactement|je confirme",
        r"claro(?: que (?:sí|sim))?|vale|de acuerdo|adelante|(?:es )?correcto|por supuesto",
        r"perfecto|está (?:bien|certo|bem)|eso es|hazlo|hágalo|confirmo",
        r"va bene|certo|esatto|perfetto|daccordo|confermo|proceda",
        r"pode ser|com certeza|isso mesmo|perfeito|correto",
        r"(?:はい|ええ)?(?:お願いします|そうです)|(?:好的|是的|好|可以|没问题|确认|没错)(?:谢谢)?",
    ],
    Phrase.PRAISE: [
        rf"(?:{IT_IS}|(?:(?:it|this|everything) )?(?:all )?(?:sounds|looks|seems)) "
        rf"{VERY}{GOOD}{BY_ME}|(?:it |this )?works{BY_ME}|(?:im|i am) happy with that",
        r"(?:its a )?deal|good to go|lets go|(?:i|we)ll take it|see you (?:then|there)|approved",
        r"(?:go ahead|proceed) with it|thats the (?:right|correct) (?:1|address|amount|card)",
    ],
    Phrase.COURTESY: [
        r"please|pls|(?:many )?thanks(?: a lot| so much)?|thank you(?: (?:very|so) much)?|cheers",
        r"sir|maam|madam|mate|(?:i )?appreciate it|no problem|why not|cool|nice",
        r"then|i am|id love to|(?<=it |at )(?:for me|for us|over|through)|do(?= $)|for your help",
        rf"(?:thats|that is) (?:{GOOD}|it){BY_ME}|(?:that|it) is",
        r"you (?:can|may)|im ready|if you (?:would|could)(?= $| please| thank)",
        r"bitte|danke(?: schön)?|vielen dank|merci(?: beaucoup)?|sil (?:vous|te) pla[iî]t",
        r"por favor|(?:muchas )?gracias|per favore|grazie(?: mille)?|obrigad[oa]|谢谢",
    ],
    Phrase.NOW: [r"now|right (?:now|away)|straight away"],
    Phrase.FILLER: [
        r"um+|uh|er|erm|ah|oh|well|so|and|just|lets|you should",
        r"(?:i want|id like|i would like)(?: you)? to",
    ],
}
PATTERNS = [(kind, re.compile(f"(?:{each}) ")) for kind in PHRASES for each in PHRASES[kind]]


def find_phrases(words: list[str]) -> tuple[list[Phrase | None], list[str]]:
    """The longest phrase at each place, or None for a word that is in none; and those words."""
    text, phrases, others, at = "".join(f"{word} " for word in words), list[Phrase | None](), [], 0
    while at < len(text):
        found = [(m.end(), kind) for kind, pattern in PATTERNS if (m := pattern.match(text, at))]
        end, kind = max(found, key=lambda each: each[0], default=(text.index(" ", at) + 1, None))
        if kind is None:
            others.append(text[at : end - 1])
        phrases.append(kind)
        at = end
    return phrases, others
