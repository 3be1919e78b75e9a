"""Runs the command as `python -m tokpin_server.cli`."""

from tokpin_server.cli import main

if __name__ == "__main__":
    main(prog_name="tokpin")
