"""The words of the app that are not plain English, by the screen on which they first matter."""

BASICS = {
    "token": "A run of bytes with an id. A model reads and writes ids.",
    "vocabulary": "All the tokens: the 256 bytes, one for each merge, and the specials.",
    "merge": "Joining the most frequent pair of tokens into a new one. Training repeats it, "
    "which is called byte-pair encoding (BPE).",
    "bytes/token": "Compression. The higher it is, the fewer tokens a text needs.",
    "held-out": "Text that was kept out of training, so that it measures fairly.",
    "run": "One trained tokenizer, saved with its recipe and its curves.",
    "baseline": "Another tokenizer that a run is compared with, such as GPT-2's.",
    "headless": "Without the app. The line after $ is the command for what is in view.",
    "· ↵ →": "A space, a line end and a tab in a token. \\xNN is one byte of a character.",
}

BY_SCREEN = {
    "Data": {
        "source": "A file, a folder, a glob or a dataset to read text from.",
        "document": "One piece of a source, such as a web page or a row of a table.",
        "shard": "One of the files that a large dataset comes in.",
        "glob": "A path with wildcards, such as books/*.txt.",
        "hf:": "Names a model or files on the Hugging Face hub.",
        "nanochat": "A small project that trains a chat model. toktui can make its tokenizer.",
    },
    "Tune": {
        "same tokens": "How much of this vocabulary the one from the most text has too.",
        "forecast": "Worked out from the smaller sizes, and not run. Its curve is dashed.",
    },
    "Train": {
        "recipe": "All the options that decide what a training makes.",
        "preset": "A set of defaults, such as those of another tool.",
        "pattern": "The regex that first cuts text into words. No merge crosses a word's edge.",
        "counting": "Reading the text, and counting how often each word occurs.",
        "indexing": "Listing where each pair of tokens stands in those words.",
        "frequency": "How often a merge's pair stood together when it was chosen.",
        "halves": "The two tokens that a merge joined.",
        "alphabet": "The tokens before any merge: the 256 bytes, or the text's characters.",
        "normalise": "Rewrite equivalent Unicode characters in one form (NFC or NFKC) first.",
        "special": "A token such as <|bos|> that marks structure. Plain text never becomes one.",
        "added token": "A token that is taken out of any text before the rest is cut.",
        "bos, eos, pad": "The specials that begin a document, end one, and fill up a batch.",
        "chat template": "The rule that lays a conversation out as text. ChatML is a common one.",
        "mixture": "Several sources, each weighted to a share of the training bytes.",
        "temperature": "Evens out the shares. At 1 they follow the sources' sizes.",
        "balance": "Search for the shares that make the dearest language cheapest.",
        "word cap": "The most times that a word counts in one document.",
        "superword": "A token that spans spaces, such as “of the”.",
        "extend": "Keep every id of a tokenizer, called the base, and add tokens after them.",
        "prune": "Remove the tokens that your text needs least.",
        "Ray": "A library that spreads work over several machines.",
    },
    "Evaluate": {
        "Diff %": "The share of the other's tokens that is saved. Below 0, more are needed.",
        "-train, -val": "A row of text that the run was trained on, and one of held-out text.",
        "cost": "A language's tokens for the same passage, as a multiple of English's.",
        "Gini": "How unequal the languages' costs are. At 0 they are all the same.",
        "Rényi": "How evenly a text uses the tokens, from 0 to 1.",
        "partial": "A token with only some of a character's bytes.",
        "unreachable": "A token that no text encodes to.",
    },
    "Inspect": {
        "cut": "The tokens that a tokenizer makes of a text.",
        "loss mask": "Marks the tokens of a conversation that a model is trained to write.",
    },
    "Export": {
        "verified": "Loaded with the library that will read it, and found to give the same ids.",
        "encode": "Turn a whole corpus into files of ids, to train a model on.",
        "ranks": "Only the tokens and their order, without the pattern and the specials.",
        "bits per byte": "A model's loss, in a unit that does not depend on its tokenizer.",
    },
    "Runs": {
        "behind": "How many more tokens than the best. A tie is a gap that chance could explain.",
        "bigram": "Bits per byte of a model that sees only the token before. Lower is better.",
    },
    "Audit": {
        "suspect": "A token with a flag, which is a sign that a model would hardly learn it.",
        "concentrated": "A few documents account for most of the token's uses.",
        "scaffold": "A token that is only a step on the way to longer ones.",
        "script": "A writing system, such as Latin or Hangul.",
        "forbid": "Leave the words that contain some text out of training.",
        "cure": "A change of the recipe that the audit tried, and found to leave fewer suspects.",
    },
}
