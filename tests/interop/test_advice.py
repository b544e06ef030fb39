"""The flags that `warmroute check` and the manual recommend, on a real vLLM."""

import re
import shlex

from support.guides import commands_of
from support.process import HUB_ENVIRONMENT, run_warmroute
from support.vllm import TimedVllm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def advised_flags(engine):
    report = run_warmroute("check", "--static-backends", engine.url, env=HUB_ENVIRONMENT)
    assert report.returncode == 0, report.stdout
    return shlex.split(
        " ".join(re.findall(r"^tip .* with (--.*), so that", report.stdout, re.MULTILINE))
    )


def test_a_plain_vllm_is_told_the_flags_of_the_guide():
    with TimedVllm(
        MODEL, "--no-enable-prompt-tokens-details", "--kv-events-config", "{}"
    ) as engine:
        engine.wait_until_ready()
        [(_, command)] = commands_of("vllm")
        assert sorted(advised_flags(engine)) == sorted(shlex.split(command)[3:])


def test_a_vllm_that_has_them_is_told_nothing(vllms):
    assert advised_flags(vllms.pair[0]) == []
