from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class OffsetUnit(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OFFSET_UNIT_UNSPECIFIED: _ClassVar[OffsetUnit]
    OFFSET_UNIT_CODE_POINTS: _ClassVar[OffsetUnit]
    OFFSET_UNIT_BYTES: _ClassVar[OffsetUnit]
    OFFSET_UNIT_UTF16: _ClassVar[OffsetUnit]

class Keep(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KEEP_UNSPECIFIED: _ClassVar[Keep]
    KEEP_HEAD: _ClassVar[Keep]
    KEEP_TAIL: _ClassVar[Keep]
    KEEP_ENDS: _ClassVar[Keep]
OFFSET_UNIT_UNSPECIFIED: OffsetUnit
OFFSET_UNIT_CODE_POINTS: OffsetUnit
OFFSET_UNIT_BYTES: OffsetUnit
OFFSET_UNIT_UTF16: OffsetUnit
KEEP_UNSPECIFIED: Keep
KEEP_HEAD: Keep
KEEP_TAIL: Keep
KEEP_ENDS: Keep

class TokenIds(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...

class Offsets(_message.Message):
    __slots__ = ("offsets",)
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    offsets: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, offsets: _Optional[_Iterable[int]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "reason", "message", "index", "retry_after_ms")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_MS_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    index: int
    retry_after_ms: int
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ..., index: _Optional[int] = ..., retry_after_ms: _Optional[int] = ...) -> None: ...

class EncodeRequest(_message.Message):
    __slots__ = ("tokenizer", "texts", "add_special_tokens", "parse_special", "sampling")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_FIELD_NUMBER: _ClassVar[int]
    SAMPLING_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    add_special_tokens: bool
    parse_special: bool
    sampling: Sampling
    def __init__(self, tokenizer: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., add_special_tokens: bool = ..., parse_special: bool = ..., sampling: _Optional[_Union[Sampling, _Mapping]] = ...) -> None: ...

class Sampling(_message.Message):
    __slots__ = ("alpha", "seed")
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    seed: int
    def __init__(self, alpha: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...

class EncodeResponse(_message.Message):
    __slots__ = ("digest", "results")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    digest: str
    results: _containers.RepeatedCompositeFieldContainer[TokenIds]
    def __init__(self, digest: _Optional[str] = ..., results: _Optional[_Iterable[_Union[TokenIds, _Mapping]]] = ...) -> None: ...

class DecodeRequest(_message.Message):
    __slots__ = ("tokenizer", "sequences", "skip_special_tokens", "as_bytes")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    SKIP_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    AS_BYTES_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    sequences: _containers.RepeatedCompositeFieldContainer[TokenIds]
    skip_special_tokens: bool
    as_bytes: bool
    def __init__(self, tokenizer: _Optional[str] = ..., sequences: _Optional[_Iterable[_Union[TokenIds, _Mapping]]] = ..., skip_special_tokens: bool = ..., as_bytes: bool = ...) -> None: ...

class DecodeResponse(_message.Message):
    __slots__ = ("digest", "texts", "data")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    digest: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    data: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, digest: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., data: _Optional[_Iterable[bytes]] = ...) -> None: ...

class CountRequest(_message.Message):
    __slots__ = ("tokenizer", "texts", "add_special_tokens", "parse_special", "limit")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    add_special_tokens: bool
    parse_special: bool
    limit: int
    def __init__(self, tokenizer: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., add_special_tokens: bool = ..., parse_special: bool = ..., limit: _Optional[int] = ...) -> None: ...

class CountResponse(_message.Message):
    __slots__ = ("digest", "counts")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    digest: str
    counts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, digest: _Optional[str] = ..., counts: _Optional[_Iterable[int]] = ...) -> None: ...

class EncodeBatchesRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: EncodeRequest
    def __init__(self, request: _Optional[_Union[EncodeRequest, _Mapping]] = ...) -> None: ...

class EncodeBatchesResponse(_message.Message):
    __slots__ = ("response", "error")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    response: EncodeResponse
    error: Error
    def __init__(self, response: _Optional[_Union[EncodeResponse, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class DecodeBatchesRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: DecodeRequest
    def __init__(self, request: _Optional[_Union[DecodeRequest, _Mapping]] = ...) -> None: ...

class DecodeBatchesResponse(_message.Message):
    __slots__ = ("response", "error")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    response: DecodeResponse
    error: Error
    def __init__(self, response: _Optional[_Union[DecodeResponse, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class CountBatchesRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: CountRequest
    def __init__(self, request: _Optional[_Union[CountRequest, _Mapping]] = ...) -> None: ...

class CountBatchesResponse(_message.Message):
    __slots__ = ("response", "error")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    response: CountResponse
    error: Error
    def __init__(self, response: _Optional[_Union[CountResponse, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class EncodeStreamRequest(_message.Message):
    __slots__ = ("tokenizer", "data", "add_special_tokens", "parse_special", "last")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    data: bytes
    add_special_tokens: bool
    parse_special: bool
    last: bool
    def __init__(self, tokenizer: _Optional[str] = ..., data: _Optional[bytes] = ..., add_special_tokens: bool = ..., parse_special: bool = ..., last: bool = ...) -> None: ...

class EncodeStreamResponse(_message.Message):
    __slots__ = ("digest", "result", "last")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    digest: str
    result: TokenIds
    last: bool
    def __init__(self, digest: _Optional[str] = ..., result: _Optional[_Union[TokenIds, _Mapping]] = ..., last: bool = ...) -> None: ...

class DecodeStreamRequest(_message.Message):
    __slots__ = ("tokenizer", "sequence", "skip_special_tokens", "last")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SKIP_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    sequence: TokenIds
    skip_special_tokens: bool
    last: bool
    def __init__(self, tokenizer: _Optional[str] = ..., sequence: _Optional[_Union[TokenIds, _Mapping]] = ..., skip_special_tokens: bool = ..., last: bool = ...) -> None: ...

class DecodeStreamResponse(_message.Message):
    __slots__ = ("digest", "text", "last")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    digest: str
    text: str
    last: bool
    def __init__(self, digest: _Optional[str] = ..., text: _Optional[str] = ..., last: bool = ...) -> None: ...

class CountStreamRequest(_message.Message):
    __slots__ = ("tokenizer", "data", "add_special_tokens", "parse_special", "last", "limit")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    data: bytes
    add_special_tokens: bool
    parse_special: bool
    last: bool
    limit: int
    def __init__(self, tokenizer: _Optional[str] = ..., data: _Optional[bytes] = ..., add_special_tokens: bool = ..., parse_special: bool = ..., last: bool = ..., limit: _Optional[int] = ...) -> None: ...

class CountStreamResponse(_message.Message):
    __slots__ = ("digest", "count")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    digest: str
    count: int
    def __init__(self, digest: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...

class SpansRequest(_message.Message):
    __slots__ = ("tokenizer", "texts", "add_special_tokens", "parse_special", "unit")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    add_special_tokens: bool
    parse_special: bool
    unit: OffsetUnit
    def __init__(self, tokenizer: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., add_special_tokens: bool = ..., parse_special: bool = ..., unit: _Optional[_Union[OffsetUnit, str]] = ...) -> None: ...

class TokenSpans(_message.Message):
    __slots__ = ("tokens", "starts", "ends")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    ENDS_FIELD_NUMBER: _ClassVar[int]
    tokens: TokenIds
    starts: Offsets
    ends: Offsets
    def __init__(self, tokens: _Optional[_Union[TokenIds, _Mapping]] = ..., starts: _Optional[_Union[Offsets, _Mapping]] = ..., ends: _Optional[_Union[Offsets, _Mapping]] = ...) -> None: ...

class SpansResponse(_message.Message):
    __slots__ = ("digest", "results")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    digest: str
    results: _containers.RepeatedCompositeFieldContainer[TokenSpans]
    def __init__(self, digest: _Optional[str] = ..., results: _Optional[_Iterable[_Union[TokenSpans, _Mapping]]] = ...) -> None: ...

class TruncateRequest(_message.Message):
    __slots__ = ("tokenizer", "texts", "add_special_tokens", "parse_special", "max_tokens", "keep")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    add_special_tokens: bool
    parse_special: bool
    max_tokens: int
    keep: Keep
    def __init__(self, tokenizer: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., add_special_tokens: bool = ..., parse_special: bool = ..., max_tokens: _Optional[int] = ..., keep: _Optional[_Union[Keep, str]] = ...) -> None: ...

class Truncation(_message.Message):
    __slots__ = ("text", "count", "truncated")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    text: str
    count: int
    truncated: bool
    def __init__(self, text: _Optional[str] = ..., count: _Optional[int] = ..., truncated: bool = ...) -> None: ...

class TruncateResponse(_message.Message):
    __slots__ = ("digest", "results")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    digest: str
    results: _containers.RepeatedCompositeFieldContainer[Truncation]
    def __init__(self, digest: _Optional[str] = ..., results: _Optional[_Iterable[_Union[Truncation, _Mapping]]] = ...) -> None: ...

class ChunkRequest(_message.Message):
    __slots__ = ("tokenizer", "texts", "add_special_tokens", "parse_special", "max_tokens", "overlap", "omit_text")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    OMIT_TEXT_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    add_special_tokens: bool
    parse_special: bool
    max_tokens: int
    overlap: int
    omit_text: bool
    def __init__(self, tokenizer: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., add_special_tokens: bool = ..., parse_special: bool = ..., max_tokens: _Optional[int] = ..., overlap: _Optional[int] = ..., omit_text: bool = ...) -> None: ...

class TextChunk(_message.Message):
    __slots__ = ("text", "start", "end", "count")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    text: str
    start: int
    end: int
    count: int
    def __init__(self, text: _Optional[str] = ..., start: _Optional[int] = ..., end: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class TextChunks(_message.Message):
    __slots__ = ("chunks",)
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    chunks: _containers.RepeatedCompositeFieldContainer[TextChunk]
    def __init__(self, chunks: _Optional[_Iterable[_Union[TextChunk, _Mapping]]] = ...) -> None: ...

class ChunkResponse(_message.Message):
    __slots__ = ("digest", "results")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    digest: str
    results: _containers.RepeatedCompositeFieldContainer[TextChunks]
    def __init__(self, digest: _Optional[str] = ..., results: _Optional[_Iterable[_Union[TextChunks, _Mapping]]] = ...) -> None: ...

class Chat(_message.Message):
    __slots__ = ("request_json", "add_generation_prompt", "parse_special", "template_name", "template_args_json", "continue_final_message", "contents")
    REQUEST_JSON_FIELD_NUMBER: _ClassVar[int]
    ADD_GENERATION_PROMPT_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_NAME_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_ARGS_JSON_FIELD_NUMBER: _ClassVar[int]
    CONTINUE_FINAL_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    CONTENTS_FIELD_NUMBER: _ClassVar[int]
    request_json: str
    add_generation_prompt: bool
    parse_special: bool
    template_name: str
    template_args_json: str
    continue_final_message: bool
    contents: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, request_json: _Optional[str] = ..., add_generation_prompt: bool = ..., parse_special: bool = ..., template_name: _Optional[str] = ..., template_args_json: _Optional[str] = ..., continue_final_message: bool = ..., contents: _Optional[_Iterable[str]] = ...) -> None: ...

class CountChatRequest(_message.Message):
    __slots__ = ("tokenizer", "chat")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    CHAT_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    chat: Chat
    def __init__(self, tokenizer: _Optional[str] = ..., chat: _Optional[_Union[Chat, _Mapping]] = ...) -> None: ...

class CountChatResponse(_message.Message):
    __slots__ = ("digest", "total", "per_message", "exact")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    PER_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    digest: str
    total: int
    per_message: _containers.RepeatedScalarFieldContainer[int]
    exact: bool
    def __init__(self, digest: _Optional[str] = ..., total: _Optional[int] = ..., per_message: _Optional[_Iterable[int]] = ..., exact: bool = ...) -> None: ...

class EncodeChatRequest(_message.Message):
    __slots__ = ("tokenizer", "chat")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    CHAT_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    chat: Chat
    def __init__(self, tokenizer: _Optional[str] = ..., chat: _Optional[_Union[Chat, _Mapping]] = ...) -> None: ...

class EncodeChatResponse(_message.Message):
    __slots__ = ("digest", "result")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    digest: str
    result: TokenIds
    def __init__(self, digest: _Optional[str] = ..., result: _Optional[_Union[TokenIds, _Mapping]] = ...) -> None: ...

class FitChatRequest(_message.Message):
    __slots__ = ("tokenizer", "chat", "max_tokens")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    CHAT_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    chat: Chat
    max_tokens: int
    def __init__(self, tokenizer: _Optional[str] = ..., chat: _Optional[_Union[Chat, _Mapping]] = ..., max_tokens: _Optional[int] = ...) -> None: ...

class FitChatResponse(_message.Message):
    __slots__ = ("digest", "kept", "total", "exact")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    digest: str
    kept: _containers.RepeatedScalarFieldContainer[int]
    total: int
    exact: bool
    def __init__(self, digest: _Optional[str] = ..., kept: _Optional[_Iterable[int]] = ..., total: _Optional[int] = ..., exact: bool = ...) -> None: ...

class TokenizerVersion(_message.Message):
    __slots__ = ("name", "version", "digest")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    digest: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., digest: _Optional[str] = ...) -> None: ...

class GetTokenizerRequest(_message.Message):
    __slots__ = ("tokenizer",)
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    def __init__(self, tokenizer: _Optional[str] = ...) -> None: ...

class GetTokenizerResponse(_message.Message):
    __slots__ = ("digest", "name", "version", "vocab_size", "model", "bos", "eos", "control_tokens", "chat_templates", "workers")
    class ControlTokensEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VOCAB_SIZE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    BOS_FIELD_NUMBER: _ClassVar[int]
    EOS_FIELD_NUMBER: _ClassVar[int]
    CONTROL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CHAT_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    digest: str
    name: str
    version: int
    vocab_size: int
    model: str
    bos: _containers.RepeatedScalarFieldContainer[int]
    eos: _containers.RepeatedScalarFieldContainer[int]
    control_tokens: _containers.ScalarMap[str, int]
    chat_templates: _containers.RepeatedScalarFieldContainer[str]
    workers: int
    def __init__(self, digest: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[int] = ..., vocab_size: _Optional[int] = ..., model: _Optional[str] = ..., bos: _Optional[_Iterable[int]] = ..., eos: _Optional[_Iterable[int]] = ..., control_tokens: _Optional[_Mapping[str, int]] = ..., chat_templates: _Optional[_Iterable[str]] = ..., workers: _Optional[int] = ...) -> None: ...

class ListTokenizersRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListTokenizersResponse(_message.Message):
    __slots__ = ("versions",)
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[TokenizerVersion]
    def __init__(self, versions: _Optional[_Iterable[_Union[TokenizerVersion, _Mapping]]] = ...) -> None: ...

class ImportTokenizerRequest(_message.Message):
    __slots__ = ("name", "data", "last", "pattern", "special_tokens")
    class SpecialTokensEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    name: str
    data: bytes
    last: bool
    pattern: str
    special_tokens: _containers.ScalarMap[str, int]
    def __init__(self, name: _Optional[str] = ..., data: _Optional[bytes] = ..., last: bool = ..., pattern: _Optional[str] = ..., special_tokens: _Optional[_Mapping[str, int]] = ...) -> None: ...

class ImportTokenizerResponse(_message.Message):
    __slots__ = ("digest", "name", "version")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    digest: str
    name: str
    version: int
    def __init__(self, digest: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class TrainStart(_message.Message):
    __slots__ = ("name", "base", "algorithm", "vocab_size", "pattern", "normalizers", "special_tokens", "min_frequency", "max_token_bytes", "end_of_word")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    VOCAB_SIZE_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    NORMALIZERS_FIELD_NUMBER: _ClassVar[int]
    SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    MIN_FREQUENCY_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKEN_BYTES_FIELD_NUMBER: _ClassVar[int]
    END_OF_WORD_FIELD_NUMBER: _ClassVar[int]
    name: str
    base: str
    algorithm: str
    vocab_size: int
    pattern: str
    normalizers: _containers.RepeatedScalarFieldContainer[str]
    special_tokens: _containers.RepeatedScalarFieldContainer[str]
    min_frequency: int
    max_token_bytes: int
    end_of_word: str
    def __init__(self, name: _Optional[str] = ..., base: _Optional[str] = ..., algorithm: _Optional[str] = ..., vocab_size: _Optional[int] = ..., pattern: _Optional[str] = ..., normalizers: _Optional[_Iterable[str]] = ..., special_tokens: _Optional[_Iterable[str]] = ..., min_frequency: _Optional[int] = ..., max_token_bytes: _Optional[int] = ..., end_of_word: _Optional[str] = ...) -> None: ...

class TrainCorpus(_message.Message):
    __slots__ = ("parts", "unfinished")
    PARTS_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    parts: _containers.RepeatedScalarFieldContainer[bytes]
    unfinished: bool
    def __init__(self, parts: _Optional[_Iterable[bytes]] = ..., unfinished: bool = ...) -> None: ...

class TrainFinish(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TrainRequest(_message.Message):
    __slots__ = ("start", "corpus", "finish")
    START_FIELD_NUMBER: _ClassVar[int]
    CORPUS_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    start: TrainStart
    corpus: TrainCorpus
    finish: TrainFinish
    def __init__(self, start: _Optional[_Union[TrainStart, _Mapping]] = ..., corpus: _Optional[_Union[TrainCorpus, _Mapping]] = ..., finish: _Optional[_Union[TrainFinish, _Mapping]] = ...) -> None: ...

class TrainProgress(_message.Message):
    __slots__ = ("phase", "done", "total")
    PHASE_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    phase: str
    done: int
    total: int
    def __init__(self, phase: _Optional[str] = ..., done: _Optional[int] = ..., total: _Optional[int] = ...) -> None: ...

class TrainResult(_message.Message):
    __slots__ = ("digest", "name", "version", "vocab_size", "documents", "corpus_bytes", "distinct_words")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VOCAB_SIZE_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    CORPUS_BYTES_FIELD_NUMBER: _ClassVar[int]
    DISTINCT_WORDS_FIELD_NUMBER: _ClassVar[int]
    digest: str
    name: str
    version: int
    vocab_size: int
    documents: int
    corpus_bytes: int
    distinct_words: int
    def __init__(self, digest: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[int] = ..., vocab_size: _Optional[int] = ..., documents: _Optional[int] = ..., corpus_bytes: _Optional[int] = ..., distinct_words: _Optional[int] = ...) -> None: ...

class TrainResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: TrainProgress
    result: TrainResult
    def __init__(self, progress: _Optional[_Union[TrainProgress, _Mapping]] = ..., result: _Optional[_Union[TrainResult, _Mapping]] = ...) -> None: ...
