"""The words that tell a greeting from a name, and an abbreviation from the end of a sentence."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.casefold().split())


# Salutations and honorifics that are written with no space between them and the name.
UNSPACED = _words("""
    こんにちは こんばんは おはようございます 拝啓 お客様 ご担当者様 皆様 皆さん 各位 様 さま さん
    你好 您好 大家好 尊敬的 亲爱的 親愛的 客户 先生 女士 안녕하세요 안녕하십니까 고객님 님 สวัสดี
""")

# Each counts as one word, because "Dag" alone is a name.
PHRASES = frozenset({"god dag", "good day", "guten tag"})

_SINGLE_WORDS = _words("""
    hi hello hey hiya howdy yo dear dearest greetings morning afternoon evening
    hei heia heisann hallo halla hallois god morn kjære hej hejsan goddag godmorgen kære kära bästa
    tjena moi moikka terve hyvä guten liebe lieber liebes geehrte geehrter moin servus grüezi grüß
    hoi beste geachte goedemorgen goedemiddag bonjour bonsoir salut chère chers
    hola buenos buenas estimado estimada querido querida olá oi bom boa prezado prezada
    ciao salve buongiorno buonasera gentile egregio
    cześć witam dzień szanowny szanowna ahoj dobrý merhaba γεια αγαπητέ αγαπητή καλημέρα
    привет здравствуйте добрый доброе уважаемый уважаемая дорогой дорогая привіт вітаю
    مرحبا مرحباً أهلا أهلاً عزيزي عزيزتي السلام سلام שלום היי नमस्ते नमस्कार प्रिय
""")
SALUTATIONS = UNSPACED | PHRASES | _SINGLE_WORDS

# The rest of a salutation, and words for a reader that are not names, even with a capital.
NOT_NAMES = SALUTATIONS | _words("""
    there all again everyone everybody both you folks guys team friend friends colleague colleagues
    customer customers client valued member sir sirs madam support good
    morgen kveld ettermiddag formiddag der alle sammen igjen på du deg dere begge folkens
    kunde kunder kollega kolleger venner igen alla allihopa kund kaikki
    sehr abend gott zusammen damen herren kundin kunden kollegen allemaal klant
    à tous madame monsieur messieurs a todos todas días tardes dia tarde cliente tutti dobry państwo
    день вечер утро всем коллеги друзья клиент σας عليكم بكم بالجميع לכולם רב
    and or og eller och und en et y e и
""")

# What follows a greeting's comma with a capital, and is no part of the greeting.
SENTENCE_STARTERS = _words("yes no ok sure sorry thanks done great ja nei takk beklager flott")

TITLES = _words("""
    mr mrs ms miss mx dr prof professor herr frau fru hr mme mlle sr sra señor señora sig pan pani
""")

ABBREVIATIONS = TITLES | _words("e.g i.e vs st approx f.eks bl.a dvs evt inkl ekskl z.b bzw")
