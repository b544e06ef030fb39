"""Times the `tokenizers` package on one thread, in the environment of requirements.txt.

Usage: reference.py FOLDER < BODIES
"""

import json
import sys
import time

from transformers import AutoTokenizer


def main() -> None:
    (folder,) = sys.argv[1:]
    # As an engine loads it. The model's class can replace parts of tokenizer.json.
    tokenizer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    for line in sys.stdin:
        text = json.loads(line)["prompt"]
        start = time.perf_counter()
        # The quickest way that it has: this one computes no offsets.
        (encoding,) = tokenizer.encode_batch_fast([text])
        print(json.dumps({"tokenize_s": time.perf_counter() - start, "tokens": len(encoding)}))


if __name__ == "__main__":
    main()
