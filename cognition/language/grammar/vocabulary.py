"""Classes of English words."""

from ..text import FILLER_WORDS, STOP_WORDS, word_set

DETERMINERS = word_set("a an the my our some his her their its own several both two three four five six many few")
# These point at something in the conversation, so what follows them names nothing lasting.
POINTERS = word_set("this that these those your such any no every each another other all what how which")
PREPOSITIONS = word_set(
    """about across after against along alongside among around as at before behind besides between by despite during
    except for from in inside into like near of off on onto out outside over per through throughout to toward towards
    under until up upon versus via vs with within without"""
)
ADVERBS = word_set(
    """also really just still now mostly currently recently always usually absolutely actually already often mainly
    generally typically primarily heavily totally definitely finally lately honestly basically personally truly
    simply especially particularly regularly constantly seriously genuinely slowly actively happily normally very
    quite pretty super so extremely rather fairly incredibly deeply increasingly completely exclusively even all both
    too highly severely mildly terribly sometimes"""
)
CALENDAR = word_set(
    """monday tuesday wednesday thursday friday saturday sunday mondays tuesdays wednesdays thursdays fridays saturdays
    sundays january february march april may june july august september october november december christmas easter
    halloween thanksgiving q1 q2 q3 q4"""
)
CHAT_WORDS = word_set(
    """lol lmao haha hahaha hehe btw fyi tbh imo imho idk omg ugh hmm hmmm meh thx pls plz tho atm rn nah yup aww woah
    yay kinda sorta wanna gotta gonna dunno congrats"""
)
# A noun phrase ends before any of these.
PHRASE_ENDS = (
    STOP_WORDS
    | PREPOSITIONS
    | POINTERS
    | ADVERBS
    | word_set(
        """since though although unless whether whenever wherever however plus instead yet today tonight tomorrow
        yesterday last next ago daily weekly monthly nowadays everyday anymore together alone everywhere anywhere
        somewhere back away ever never right well much lots less best almost sometime soon later afterwards first twice
        overall called named titled written built made based hosted using including running aimed designed powered due
        might must shall may got get gets keeps makes helps seems uses works needs runs gives lets takes something
        anything everything nothing someone anyone everyone somebody nobody yours mine please thanks sorry anyway
        according full-time part-time online offline go goes sit sits"""
    )
    | CHAT_WORDS
)
# Alone, or with only praise before them, these name nothing.
VAGUE_NOUNS = (FILLER_WORDS - {"time"}) | word_set(
    """idea ideas thought thoughts question questions answer point plan plans chance opportunity option options part bit
    ton tons bunch couple sort type types rest ones others people person folks guy guys life world moment moments time
    times day days week weeks month months year years hour hours minute minutes night weekend evening while feeling
    feelings vibe vibes energy look sound sense fun blast joy journey experience experiences progress process support
    encouragement advice tip tips suggestion suggestions words attitude enthusiasm passion positivity spirit effort
    efforts challenge challenges goal goals dream dreams future change changes difference impact problem problems issue
    issues trouble photo photos pic pics picture pictures shot place places spot ways mind heart eye eyes track touch
    control news story stories memory memories connection connections bond level step steps example reason late early
    hard easy fine busy ready safe calm quiet better best big small little different similar fast slow work job project
    projects tool tools skill skills piece pieces version mistake mess following latter former same fact role game games
    hand hands head break loss case side end start reply response explanation hobby hobbies genre playing watching
    chilling genres theme activity activities go-to prod production staging favorites favourites repo repos"""
)
PRAISE = word_set(
    """new old big small little great good nice cool amazing awesome wonderful lovely beautiful special huge main
    current latest exciting interesting fun favorite favourite whole real simple tiny brand-new perfect cute adorable
    incredible fantastic strong positive different certain next first second biggest"""
)
# "I love seeing you" and "I keep getting errors" name no activity.
LIGHT_GERUNDS = word_set(
    """being having getting seeing hearing making going doing spending taking giving finding trying coming looking
    feeling knowing thinking putting keeping letting bringing sharing talking chatting helping staying using showing
    saying telling asking forgetting wondering hanging checking caring meeting"""
)
PROFESSIONALS = word_set(
    """doctor dentist therapist vet lawyer accountant landlord landlady teacher tutor coach trainer professor student
    designer engineer developer analyst architect"""
)
PEOPLE = PROFESSIONALS | word_set(
    """mother mom mum father dad parents sister brother son daughter wife husband partner girlfriend boyfriend fiance
    fiancee aunt uncle cousin niece nephew grandma grandpa grandmother grandfather grandson granddaughter kid kids
    child children baby friend buddy roommate flatmate neighbour neighbor boss manager colleague coworker co-worker
    teammate cofounder co-founder mentor supervisor advisor adviser assistant intern lead cto ceo client customer"""
)
PETS = word_set("dog dogs cat cats puppy pup kitten rabbit hamster parrot turtle tortoise horse snake pony")
PRODUCTS = word_set(
    """app application service site website portal platform dashboard api library tool plugin extension bot chatbot
    pipeline system engine game project product prototype backend frontend server package module cli sdk store
    integration migration redesign rewrite framework compiler model feature repo codebase software program script"""
)
# Far more often verbs than nouns.
COMMON_VERBS = word_set(
    """be become begin believe bring buy come choose consider contain continue create decide depend eat enjoy explain
    fail find fix follow forget get give go grow happen handle hate hear hold include keep know learn learning leave let
    like lose love make mean need prefer put read receive recommend remember replace require say see seem sell send
    serve slip speak spend start suggest take teach tell think try understand use using want wear write lend borrow pick
    caught began bought brought came found gave got kept knew left lost made paid ran said saw sent took told went
    wrote"""
)
