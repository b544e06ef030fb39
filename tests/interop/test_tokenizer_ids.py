"""The router's ids against those of `transformers`, for each family of tokenizers."""

import argparse
import json
import random
import shutil
from importlib.resources import files
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from support.tokenizer_files import tokenize, write_files

BYTE_LEVEL_BPE = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
]
UNIGRAM = ["google-t5/t5-small", "FacebookAI/xlm-roberta-base"]
WORDPIECE = ["google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"]
SENTENCEPIECE_BPE = {
    "as-written": {"tokenizer_class": "PreTrainedTokenizerFast"},
    "llama": {"tokenizer_class": "LlamaTokenizer"},
    "llama-legacy": {"tokenizer_class": "LlamaTokenizer", "legacy": True},
}

AWKWARD_TEXTS = [
    "",
    " ",
    "  two  spaces \t and a tab\r\n\r\n\n   end   ",
    "I'm sure they'LL say it's 1234567.890 or 1,000,000",
    "naïve café, cafe\u0301, ﬁ Ⅻ ①, İstanbul, STRAßE",
    "日本語のテキスト、中文文本。한국어 العربية עברית हिन्दी ไทย",
    "👩‍👩‍👧‍👦 🇩🇪 🫨 \u200b\u00a0\u2028\ufeff\x00\x1f\x7f\U0010ffff",
    "a" * 5000,
    " " * 3000 + "x",
]


def write_sentencepiece_bpe(folder, config):
    """Mistral 7B's vocabulary, in the layout that Llama 2's tokenizer.json has."""
    from sentencepiece import SentencePieceProcessor
    from tokenizers import Tokenizer, models, normalizers, processors
    from transformers.convert_slow_tokenizer import generate_merges

    pieces = SentencePieceProcessor(str(files("mistral_common") / "data/tokenizer.model.v1"))
    vocabulary = {pieces.id_to_piece(index): index for index in range(len(pieces))}
    scores = [(piece, pieces.get_score(index)) for piece, index in vocabulary.items()]
    merges = generate_merges(vocabulary, scores)
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_config.json": config, "config.json": {"model_type": "llama"}}
    write_files(folder, {name: json.dumps(content) for name, content in settings.items()})


def write_tekken(folder):
    """Mistral NeMo's byte-level BPE, which has 131,072 tokens and a pattern of its own."""
    from transformers import TokenizersBackend

    original = write_files(folder / "original", {})
    shutil.copy(files("mistral_common") / "data/tekken_240911.json", original / "tekken.json")
    TokenizersBackend.from_pretrained(original).save_pretrained(folder)


@pytest.fixture(
    scope="module", params=[*BYTE_LEVEL_BPE, "tekken", *SENTENCEPIECE_BPE, *UNIGRAM, *WORDPIECE]
)
def model(request, tmp_path_factory):
    """The tokenizer of `transformers`, and a folder with the files that it was loaded from."""
    from huggingface_hub import hf_hub_download
    from transformers import AutoTokenizer

    if "/" in request.param:
        folder = Path(hf_hub_download(request.param, "tokenizer.json")).parent
        return AutoTokenizer.from_pretrained(request.param), folder
    folder = tmp_path_factory.mktemp("tokenizer")
    if request.param == "tekken":
        write_tekken(folder)
    else:
        write_sentencepiece_bpe(folder, SENTENCEPIECE_BPE[request.param])
    return AutoTokenizer.from_pretrained(folder), folder


def assert_same_ids(model, texts, add_special_tokens=True):
    reference, folder = model
    bodies = [{"prompt": text, "add_special_tokens": add_special_tokens} for text in texts]
    for text, answer in zip(texts, tokenize(folder, bodies, "--api=completions"), strict=True):
        expected = reference.encode(text, add_special_tokens=add_special_tokens)
        assert answer.get("tokens") == expected, ascii(text[:200])


def test_prose_and_source_code(model):
    sources = [Path(module.__file__).read_text() for module in (argparse, random)]
    assert_same_ids(model, [*sources, *list(topics.values())[:20]])


@pytest.mark.parametrize("add_special_tokens", [True, False])
def test_awkward_texts(model, add_special_tokens):
    assert_same_ids(model, AWKWARD_TEXTS, add_special_tokens)


def test_random_characters(model):
    chance = random.Random(1)
    ranges = [
        (0x20, 0x7E),
        (0x09, 0x0D),
        (0x20, 0x20),
        (0xA0, 0x24F),
        (0x370, 0x52F),
        (0x4E00, 0x9FA5),
    ]
    ranges += [(0x3041, 0x3096), (0xAC00, 0xD7A3), (0x1F600, 0x1F64F), (0x2000, 0x2064)]
    texts = [
        "".join(chr(chance.randint(*chance.choice(ranges))) for _ in range(60)) for _ in range(300)
    ]
    assert_same_ids(model, texts)


def test_growing_texts_with_special_tokens_are_the_same_from_the_cache(model):
    chance = random.Random(2)
    specials = list(model[0].get_added_vocab())[:20]
    prose = topics["types"]
    texts = [""]
    for _ in range(60):
        start = chance.randrange(len(prose))
        gaps = chance.choices(["", " ", "\n", "  "], k=2)
        turn = gaps[0] + chance.choice(specials) + gaps[1]
        texts.append(texts[-1] + prose[start : start + chance.randrange(400)] + turn)
    assert_same_ids(model, texts)


def test_a_byte_that_the_vocabulary_lacks_is_left_to_the_engine():
    from huggingface_hub import hf_hub_download

    folder = Path(hf_hub_download(BYTE_LEVEL_BPE[0], "tokenizer.json")).parent
    answers = tokenize(folder, [{"prompt": "!\x04!"}], "--api=completions")
    assert answers == [{"error": "the text has a byte that the vocabulary lacks"}]
