"""A real llama.cpp server on loopback, with a tiny model of random weights."""

import string
from pathlib import Path

import gguf
import numpy

from support.client import Client
from support.process import Process, output_of
from support.wait import wait_for

WIDTH, HEADS = 64, 4


def write_model(path: Path) -> Path:
    """Every printable character is a token, and it writes only those."""
    letters = ["▁", *(each for each in string.printable if not each.isspace())]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *letters]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([2, 3, 3, *[6] * 256, *[1] * len(letters)])

    random = numpy.random.default_rng(1)

    def weights(rows: int) -> numpy.ndarray:
        return random.normal(0, 1, (rows, WIDTH)).astype(numpy.float32)

    output = weights(len(tokens))
    output[: -len(letters)] = 0
    writer.add_tensor("token_embd.weight", weights(len(tokens)))
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", numpy.ones(WIDTH, numpy.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", weights(WIDTH) / 8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


class LlamaCpp(Process, Client):
    """It has two slots of 4,096 tokens, and is ready once this is made."""

    model = "tiny"

    def __init__(self, weights: Path, *flags: object) -> None:
        command = [
            output_of("conda-program", "llama.cpp=9222=cpu*", "llama-server"),
            "-m",
            weights,
            "--alias",
            self.model,
            "--offline",
        ]
        command += ["--host", "127.0.0.1", "--port", 0, "--no-ui", "-t", 1, "-np", 2, "-c", 8192]
        Process.__init__(self, [*command, "--chat-template", "chatml", *flags])
        Client.__init__(self, self.wait_for_log(r"listening on (http://\S+)")[1])
        wait_for(lambda: self.get("/health").status == 200, "the model")

    def stop(self) -> None:
        self.hang_up()
        super().stop()
