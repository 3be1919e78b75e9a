"""Small chat models for tests, saved by transformers, and requests to give them."""

import dataclasses
import functools
import json
import tempfile
from pathlib import Path

import tokpin_core
from tests import real
from tokpin_core.spec import Chat
from tokpin_core.tokenizer import Tokenizer

TEMPLATES = {file.stem: file.read_text() for file in sorted((Path(__file__).parent / "templates").glob("*.jinja"))}
SPECIAL = [
    *("<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),
    *("<|python_tag|>", "[INST]", "[/INST]", "[TOOL_CALLS]", "[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[AVAILABLE_TOOLS]"),
    *("[/AVAILABLE_TOOLS]", "<|user|>", "<|end|>", "<|USER|>", "<|turn_1|>", "<｜tour｜>", "<mark", "<mark>"),
]
# As in Qwen, these are not flagged special. They are control tokens because a template writes them.
ADDED = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Le temps qu'il fait <aujourd'hui> & demain",
        "parameters": {
            "type": "object",
            "properties": {"place": {"type": "string"}, "days": {"type": "integer", "maximum": 7.0}},
            "required": ["place"],
        },
    },
}


def says(role, content, **more):
    return {"role": role, "content": content, **more}


def calls(*ids, name="weather", arguments=None):
    function = {"name": name, "arguments": json.dumps({"place": "Zürich"}) if arguments is None else arguments}
    return says("assistant", None, tool_calls=[{"id": id, "type": "function", "function": function} for id in ids])


def result(id, content="12 °C"):
    return says("tool", content, tool_call_id=id)


def _trained(shape):
    """Shaped like Qwen ("small"), like Mistral ("metaspace") or like Llama 2 ("prepend")."""
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

    library = Tokenizer(models.BPE())
    if shape == "small":
        library.normalizer = normalizers.NFC()
        library.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        library.decoder = decoders.ByteLevel()
    elif shape == "metaspace":
        library.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        library.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    words = [*" ".join(TEMPLATES.values()).split(), *["\n\n\n \n\n"] * 50]
    library.train_from_iterator(
        words, trainers.BpeTrainer(vocab_size=500, initial_alphabet=alphabet, show_progress=False)
    )
    return library


@functools.cache
def folder(shape="small"):
    """A model with every test template by name, and a post-processor that would add a second BOS."""
    import tokenizers
    import transformers

    library = _trained(shape)
    library.add_special_tokens(SPECIAL)
    library.add_tokens(ADDED)
    bos = ("<s>", library.token_to_id("<s>"))
    library.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[bos])
    model = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(library.to_str()), bos_token="<s>", eos_token="</s>"
    )
    model.chat_template = {**TEMPLATES, "default": TEMPLATES["thinking"], "tool_use": TEMPLATES["headers"]}
    place = tempfile.TemporaryDirectory(prefix="tokpin-chat-")
    model.save_pretrained(place.name)
    return place


@functools.cache
def pair(name="small"):
    """tokpin's tokenizer and transformers', from the same files."""
    import transformers

    place = str(real.path(name).parent) if name in real.NAMES else folder(name).name
    return tokpin_core.load(place), transformers.PreTrainedTokenizerFast.from_pretrained(place)


def with_template(source):
    spec = pair()[0].spec
    return Tokenizer(dataclasses.replace(spec, chat=Chat((("default", source),), spec.chat.variables)))


def theirs(library, messages, *, template_name=None, template_args=None, tokenize=True, **options):
    options.setdefault("add_generation_prompt", not options.get("continue_final_message"))
    return library.apply_chat_template(
        messages, chat_template=template_name, tokenize=tokenize, return_dict=False, **options, **template_args or {}
    )


def controls_in(tokenizer, ids):
    names = {token.id: token.content for token in tokenizer.spec.added_tokens if token.control}
    return [names[id] for id in ids if id in names]
