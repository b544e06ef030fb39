"""Times the `tokenizers` package on one thread, in the environment of requirements.txt.

Usage: reference.py HUB_ID FOLDER < BODIES. Copies the model's tokenizer into FOLDER.
"""

import json
import shutil
import sys
import time

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer


def main() -> None:
    model, folder = sys.argv[1:]
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(hf_hub_download(model, name), folder)
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    for line in sys.stdin:
        text = json.loads(line)["prompt"]
        start = time.perf_counter()
        # The quickest way that it has: this one computes no offsets.
        (encoding,) = tokenizer.encode_batch_fast([text])
        print(json.dumps({"tokenize_s": time.perf_counter() - start, "tokens": len(encoding)}))


if __name__ == "__main__":
    main()
