"""Times the `tokenizers` package on one thread, in the environment of requirements.txt.

Usage: reference.py FOLDER < BODIES
"""

import json
import sys
import time

from tokenizers import Tokenizer


def main() -> None:
    (folder,) = sys.argv[1:]
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    for line in sys.stdin:
        text = json.loads(line)["prompt"]
        start = time.perf_counter()
        # The quickest way that it has: this one computes no offsets.
        (encoding,) = tokenizer.encode_batch_fast([text])
        print(json.dumps({"tokenize_s": time.perf_counter() - start, "tokens": len(encoding)}))


if __name__ == "__main__":
    main()
