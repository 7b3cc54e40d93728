"""Words that people say to be sociable, and that tell nothing worth remembering."""

from .caches import by_text, by_word
from .text import is_content_word, stem, word_set, words

_SOCIABLE = frozenset(
    map(
        stem,
        word_set(
            """afternoon evening night tonight tomorrow yesterday day week weekend monday friday lately later moment
            minute goodbye goodnight greetings howdy hiya cheers welcome pleasure appreciate grateful bless excuse
            pardon fine alright well bad better best lovely wonderful fantastic excellent brilliant perfect terrific
            pleasant beautiful sweet fun funny happy pleased delighted excited tired sleepy busy quiet relaxing relaxed
            usual bored boring complain worry worries care luck hope wish enjoy rest chat chatting talk talking speak
            catch meet hear heard seen saw say said saying ask asking checking check stop stopping drop reach come
            coming went gone came done happen happening hanging mind wonder wondering guess suppose mean thought seem
            seems agree weather sunny sun sunshine rain rainy cloudy warm cold chilly hot outside haha hahaha hehe lol
            lmao hmm um uh ah aw aww yay yup nope nah thx ty np kk omg absolutely exactly indeed certainly totally
            honestly quite bit little long ages anyway anytime else nothing whatever whenever though true course
            likewise ready friend buddy mate dear sir madam everyone assist assistance assistant question questions free
            hesitate problem smoothly treating far ahead helpful particular old finger crossed unwind start begin end
            bring shout lend hand wait finally truly perfectly future hopefully stay safe kindly hola gracias adiós
            buenos buenas días bonjour salut merci hallo danke tschüss guten ciao grazie olá obrigado obrigada привет
            спасибо пока"""
        ),
    )
)


@by_text
def informative_words(text: str) -> list[str]:
    """The words of `text` that say what it is about."""
    return [word for word in words(text) if _is_informative(word)]


@by_word
def _is_informative(word: str) -> bool:
    is_scrap = len(word) == 1 and word.isascii() and word.isalpha()
    is_sociable = stem(word) in _SOCIABLE or word.endswith(("'ll", "'d", "n't", "'re", "'ve"))
    return is_content_word(word) and not (is_scrap or is_sociable)
