"""Replaces Python with the program, so that signals and the exit code are the router's own."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "warmroute")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
