"""Ways to say the same thing in an English question. A word that is not here equals only itself."""

FRAMES = (
    r"(?:can|could|would|will) you (?:please )?(?:tell|show|let|remind) (?:me|us)(?: know)?",
    r"do you (?:happen to )?know|any idea|(?:please )?tell me|let me know",
    r"i (?:just )?(?:would like|like|want|wanted|need) to (?:know|ask|check|find out)",
    r"(?:i was|i am|i) (?:just )?(?:wondering|curious)(?: whether)?|just wondering|quick question",
)
"""They lead up to a question."""
FILLERS = (
    r"by the way|excuse me|thank you|is it possible to|is there a way to|am i able to|go about",
    r"kinds? of|sorts? of|^well|used(?= (?:by|for|in|to)\b)|according to(?: the)? \w+",
)
LIGHT = frozenset(
    "able actually again ah anyway come comes coming currently done er exactly find get "
    "gets getting give gives go goes going got happen happens hello hey hi hmm just like "
    "make makes many much oh ok okay please question really receive receives roughly sorry "
    "take taken takes thanks uh um use uses using whats whether yeah yes".split()
)
"""They can come and go without changing the question."""
LIGHT_VERBS = {
    "get": "get",
    "find": "get",
    "receiv": "get",
    "give": "give",
    "take": "take",
    "make": "make",
}
"""By their stems. One may be left out, but not swapped for another."""

PHRASES = {
    r"how much (?:is|are|was|were|for)\b(?!.*\d (?:times|plus|minus|divided|percent))": "cost",
    "how long|amount of time": "duration",
    "what time|what date|which date": "when",
    "how come|for what reason|what is the reason(?: that| why)?": "why",
    "what (?:is |are )?the (?:best |right )?(?:way|steps|process|procedure) (?:to|for|of)": "how",
    "what do i (?:need to |have to )?do to": "how",
    "how (?:many|much)": "",
    "how heavy": "weight",
    "how big|how large": "size",
    "how tall|how high": "height",
    "how old": "age",
    "how far": "distance",
    "how fast": "speed",
    "how often": "frequency",
    "(?:have|has|got) to": "need",
    "(?:a|per|each|every) day": "daily",
    "(?:a|per|each|every) week": "weekly",
    "(?:a|per|each|every) month": "monthly",
    "(?:a|per|each|every) year": "yearly",
    "money back": "refund",
    "send back|give back": "return",
    "(?:log|sign) (?:in|on)(?:to)?": "login",
    "(?:log|sign) out": "logout",
    "sign up": "register",
    "set up": "setup",
    "(?:turn|switch) on": "enable",
    "(?:turn|switch) off": "disable",
    "go(?:es)? up": "increase",
    "go(?:es)? down": "decrease",
    "get rid of": "remove",
    "pick(?:ed|s)? up": "collect",
    "(?:ask|apply) for": "request",
    "get in touch with|get hold of": "contact",
    "signs? off(?: on)?": "approve",
    "search for|look for|look up": "find",
    "grown ups?": "adult",
    "at most": "maximum",
    "at least": "minimum",
    "multiplied by": "times",
    "e mail": "email",
    "wi fi": "wifi",
}
SYNONYMS = """
cost price fee charge expensive pricing fare
duration long length period
weight weigh heavy
height tall
buy purchase
begin start commence
end finish
close shut
stop halt
delete remove erase
change modify alter amend switch
fix repair mend
need require must necessary mandatory
allow permit permitted allowed
mean meaning signify indicate
error fault
problem issue
contain include
create generate invent
convert turn
increase rise raise
decrease reduce lower
maximum max
minimum min
big large
biggest largest
small little tiny
fast quick quickly
fastest quickest
cheap inexpensive
usual normal typical usually normally typically
safe harmless
yearly annual annually
child children kid
mother mum mom
father dad
employee staff worker
customer client
person people human
doctor physician
medicine medication drug
dose dosage
illness sickness disease
waterproof watertight
warranty guarantee
delivery shipping deliver ship postage
booking reservation book reserve
trip journey
luggage baggage
vacation holiday
plane airplane aeroplane aircraft
car automobile
bike bicycle
phone telephone handset cellphone
television tv
fridge refrigerator
photo picture photograph image
film movie
garbage trash rubbish
bill invoice
salary wage
limit allowance cap
company firm
register enroll enrol
cancel cancellation
choose select pick
show display print
help assist
manual handbook
location located situated
app application
folder directory
element item
integer int
argument parameter param
config configuration configure
repo repository
database db
javascript js
postgresql postgres
kilometer kilometre km
kilogram kilo kg
milligram mg
meter metre
liter litre
color colour
license licence
not no non never without
"""
"""One meaning to a line."""
