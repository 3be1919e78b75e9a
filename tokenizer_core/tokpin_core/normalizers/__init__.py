"""Steps that rewrite text before it is split."""
