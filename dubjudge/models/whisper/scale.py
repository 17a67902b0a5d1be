"""What Whisper's likelihoods mean. Another recogniser would need numbers of its own.

NLL is the negative log-likelihood of a text given the sound, in nats per letter. A name that ends
in NATS is a sum over some words. A pair is where a fault is minor and then major, unless it says.
"""

# A transcript's own NLL, from clear native speech to guesswork.
CLEAR_NLL = 0.1
# One mispronounced word stands out only in a line that is as clear as this.
EVENLY_CLEAR_NLL = 0.15
# Real words of the language that was named, which can be trusted to carry the line's meaning.
FLUENT_NLL = 0.2
# A word that such a transcript lacks was not said.
COMPLETE_NLL = 0.25
QUOTABLE_NLL = 0.3
# Past this, a transcript is too poor to count syllables in.
GUESSWORK_NLL = 0.35
UNCLEAR_NLL = (0.45, 0.9)
# Two transcripts of one clip that differ by less are equally likely.
EQUAL_NLL = 0.03

# A script's NLL. Up to this, a reference is taken to say it: a transcript would be no better.
# Another line's script scores over 0.9.
TRUSTED_SCRIPT_NLL = 0.8
# How much worse than the transcript a script fits for its spelling and punctuation alone.
SPELLING_NLL = 0.2
# How much worse it fits a take of another line, if the transcript is clear and if it is poor.
OTHER_LINE_NLL = (0.75, 1.15)
# The same over the whole script, for another line to be probable and to be sure.
OTHER_LINE_NATS = (15.0, 22.0)
# A text can fit no worse than this to any purpose.
WORST_NLL = 1.5
# How much a defect that wholly masks the speech adds to a script's NLL.
MASKED_NLL = 0.5

# Single words and runs of words.
ILL_FITTING_WORD_NATS = 3.0
# A name or a misspelling in the script costs this much, however well it is said.
ODD_WORD_NATS = 4.0
WRONG_NUMBER_NATS = 5.0
MISPRONOUNCED_NATS = 7.0
MISSING_WORDS_NATS = (8.5, 11.0)
# By how much a script with one change must fit better than the script itself.
RIVAL_NATS = (5.5, 6.5)
STATEMENT_NATS = 2.0
# The same for a word respelled by a wrong sound, over the word respelled by its right one.
POLYPHONE_NATS = (4.0, 5.0)
MANDARIN_KANJI_NATS = 9.0
# A respelling by the sound that was really said costs less than this.
RESPELLING_NATS = 22.0
# The probability of a word that may be quoted, and of one that may be held against a script.
QUOTABLE_WORD = 0.4
SURE_WORD = 0.5

# The probability of a language.
PROBABLE_LANGUAGE = 0.7
SURE_LANGUAGE = 0.9
CERTAIN_LANGUAGE = 0.98
# Native speech seldom gets better log-odds than this for its language, so more is not better.
NATIVE_LOGIT = 6.0

# Between the encoder's mean states for two takes that pronounce one line alike.
SAME_SOUNDS_DISTANCE = 5.5
