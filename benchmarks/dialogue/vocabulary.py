"""The words with which faults are planted. "a/b" is a pair, and "_" a space."""


def _pairs(table: dict[str, str]) -> dict[str, list[list[str]]]:
    return {
        language: [pair.replace("_", " ").split("/") for pair in pairs.split()]
        for language, pairs in table.items()
    }


# From a negative form to its positive one.
NEGATIVES = _pairs(
    {
        "en": "can't/can won't/will don't/ doesn't/does didn't/did isn't/is aren't/are "
        "wasn't/was couldn't/could shouldn't/should hasn't/has haven't/have wouldn't/would "
        "cannot/can not/ nobody/somebody nothing/something",
        "de": "nicht/ kein/ein keine/eine keinen/einen niemand/jemand nichts/etwas",
        "nl": "niet/ geen/een niemand/iemand niets/iets niks/iets",
        "sv": "inte/ ingen/någon inget/något inga/några",
        "fr": "pas/",
        "es": "no/",
        "it": "non/",
        "pl": "nie/",
        "ru": "не/",
    }
)
# How a verb is negated, and verbs that take it.
NEGATED = {
    "en": ("{} not", "is are was were am can could should would will must I'm it's that's we're"),
    "de": ("{} nicht", "ist sind war kann können sollten müssen muss wäre würde haben bin bist"),
    "nl": ("{} niet", "is zijn was kan kunnen moet moeten zou zouden heb hebben ben zit"),
    "sv": ("{} inte", "är var kan måste skulle ska har vill borde finns tror kommer"),
    "fr": ("ne {} pas", "peut peux pouvons devons sont sommes suis va pense devrais ressemble"),
    "es": ("no {}", "es está puedo podemos puedes son estoy tenemos tienes hay parece debe"),
    "it": ("non {}", "è sono possiamo posso sembra ha abbiamo penso potrebbe può hai c'è"),
    "pl": ("nie {}", "jest są mamy mam masz wygląda musimy możemy będzie jestem można muszę"),
    "ru": ("не {}", "могу можем думаю хочу надо нужно должны нравится похоже знаю будет был"),
}
# Not words such as "like" and "left", which often have another sense and then no opposite.
OPPOSITES = _pairs(
    {
        "en": "good/bad better/worse best/worst big/small huge/tiny larger/smaller heavy/light "
        "easy/hard more/less most/least up/down open/close "
        "inside/outside under/above before/after first/last always/rarely love/hate "
        "nice/nasty lovely/ugly beautiful/ugly strange/ordinary weird/normal slow/fast old/new "
        "alive/dead life/death push/pull lift/lower stop/start find/lose found/lost buy/sell "
        "forget/remember possible/impossible careful/careless interesting/boring quiet/loud "
        "soft/hard happy/sad lucky/unlucky long/short together/apart hide/show "
        "familiar/unfamiliar successful/unsuccessful help/hinder save/delete "
        "sank/rose broken/repaired truth/lie everybody/nobody silly/clever yes/no high/low "
        "friend/enemy win/lose day/night hot/cold full/empty early/late safe/dangerous",
        "de": "gut/schlecht besser/schlechter viele/wenige viel/wenig größer/kleiner groß/klein "
        "große/kleine raus/rein oben/unten links/rechts immer/selten schwer/leicht "
        "schön/hässlich langsam/schnell alt/neu möglich/unmöglich unter/über seltsam/normal "
        "finden/verlieren vorsichtig/leichtsinnig interessant/langweilig Leben/Tod lange/kurz",
        "nl": "goed/slecht beter/slechter veel/weinig groot/klein grote/kleine boven/beneden "
        "links/rechts altijd/zelden zwaar/licht mooie/lelijke mooi/lelijk rare/gewone ja/nee "
        "duwen/trekken vinden/verliezen moeilijk/makkelijk oud/nieuw",
        "sv": "bra/dåligt bättre/sämre stor/liten stora/små upp/ner ja/nej "
        "alltid/sällan tung/lätt svårt/lätt trevligt/otrevligt konstigt/normalt hitta/tappa "
        "sluta/börja efter/före vänster/höger mycket/lite ihop/isär",
        "fr": "mieux/pire grande/petite grand/petit sortir/entrer oui/non "
        "après/avant sous/sur lente/rapide facile/difficile pousser/tirer gauche/droite "
        "étrange/normal bizarre/normal toujours/rarement trouver/perdre arrête/continue",
        "es": "bien/mal mejor/peor muchos/pocos grande/pequeño salir/entrar "
        "más/menos extraño/normal extraña/normal lindo/feo posible/imposible fácil/difícil "
        "arriba/abajo siempre/raramente izquierda/derecha subiendo/bajando antes/después",
        "it": "bene/male meglio/peggio tanti/pochi molto/poco grande/piccolo uscire/entrare "
        "più/meno strano/normale bel/brutto facile/difficile sempre/raramente sì/no prima/dopo "
        "sinistra/destra sotto/sopra trovare/perdere nuovo/vecchio pesante/leggero",
        "pl": "dobrze/źle lepiej/gorzej dużo/mało małe/duże dziwny/zwykły ciężka/lekka "
        "zawsze/rzadko ładna/brzydka znaleźć/zgubić razem/osobno pod/nad dawno/niedawno "
        "dzień/noc łatwo/trudno więcej/mniej dziwne/zwykłe",
        "ru": "хорошо/плохо лучше/хуже много/мало большая/маленькая выйти/войти "
        "странное/обычное странным/обычным найти/потерять поднять/опустить справа/слева "
        "после/до всегда/редко возможно/невозможно больше/меньше легко/трудно",
    }
)
# With the Russian spelling.
NAMES = [
    pair.split("/")
    for pair in """Anna/Анна Peter/Питер Maria/Мария Tom/Том Laura/Лаура Victor/Виктор Nina/Нина
    David/Дэвид Sarah/Сара Oscar/Оскар Emma/Эмма Martin/Мартин Kate/Кейт Hugo/Хьюго Alice/Алиса
    Robert/Роберт Miller/Миллер Jones/Джонс Parker/Паркер Yuki/Юки Omar/Омар Chen/Чен
    """.split()  # noqa: SIM905
]
# From a word of the translation to the English word that it renders.
RENDERINGS = _pairs(
    {
        "de": "Stadt/city Wasser/water Küche/kitchen Kopf/head Raum/room Schädel/skull "
        "Schlüssel/keys Schatz/treasure Arbeit/work Schiff/ship Spiel/game Augen/eyes",
        "nl": "stad/city hoofd/head schedel/skull sleutels/keys schip/ship spel/game ogen/eyes "
        "keuken/kitchen schat/treasure papegaai/parrot schildpad/turtle boeken/books",
        "sv": "staden/city huvudet/head rummet/room vattnet/water skeppet/ship spelet/game "
        "köket/kitchen sköldpaddan/turtle datorn/computer spelaren/player",
        "fr": "cité/city tête/head pièce/room jeu/game crâne/skull perroquet/parrot "
        "tortue/turtle trésor/treasure escargot/snail cuisine/kitchen yeux/eyes",
        "es": "ciudad/city cabeza/head habitación/room agua/water juego/game cocina/kitchen "
        "tortuga/turtle tesoro/treasure calavera/skull loro/parrot barco/ship",
        "it": "città/city testa/head stanza/room gioco/game cucina/kitchen nave/ship "
        "tartaruga/turtle tesoro/treasure teschio/skull occhi/eyes libri/books",
        "pl": "miasto/city skarb/treasure gra/game oczy/eyes ślimak/snail żółw/turtle "
        "pomieszczenie/room statek/ship wodą/water",
        "ru": "город/city комната/room игры/game глаза/eyes черепаха/turtle корабль/ship "
        "голову/head уровень/level осьминог/octopus",
    }
)
