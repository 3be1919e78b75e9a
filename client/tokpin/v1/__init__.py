"""The wire contract: stubs generated from proto/tokpin/v1/tokenizer.proto, and what both ends must agree on."""
