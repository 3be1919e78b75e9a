"""Unicode data, shipped so that no ID depends on the interpreter's own."""
