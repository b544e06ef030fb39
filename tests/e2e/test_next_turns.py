"""A later turn skips the messages that were rendered before, and still gets the very same ids."""

import pytest
from support.growing_chats import compare_with_whole_texts, exact_files
from support.tokenizer_files import write_files
from support.tokenizing import needs_local_tokenizers

pytestmark = needs_local_tokenizers

LAST_USER = """{% set ns = namespace(searching=true, last=0) %}
{%- for m in messages[::-1] %}{% set index = messages|length - 1 - loop.index0 %}
{%- if ns.searching and m.role == 'user' %}{% set ns.searching = false %}{% set ns.last = index %}
{%- endif %}{% endfor %}"""
COUNTER = "{% set ns = namespace(n=0) %}"


def loop(body, before="", after="", over="messages"):
    return (
        f"{before}{{% for m in {over} -%}} <t>{{{{ m.content }}}}{body}</t>\n{{% endfor %}}{after}"
    )


TEMPLATES = {
    "plain": loop(""),
    "positions": loop("{{ loop.index }}{{ loop.index0 }}{{ loop.first }}{{ loop.last }}"),
    "length": loop("{{ loop.length }}{{ loop.revindex }}"),
    "number of messages": loop("{{ messages|length }}"),
    "last message": loop("{{ messages[-1].content }}"),
    "first message": loop("{{ messages[0].content }}", over="messages[1:]"),
    "far message": loop("{{ messages[loop.index0 // 3].content }}"),
    "neighbours": loop("{{ loop.previtem }}{{ loop.nextitem }}{{ messages[loop.index0 - 1] }}"),
    "shifted neighbours": loop("{{ messages[loop.index0 - 1] }}", over="messages[3:]"),
    "after the last user": loop(
        "{{ loop.index0 > ns.last }}{{ ns.last == loop.index }}", LAST_USER
    ),
    "distance to the last user": loop("{{ ns.last - loop.index0 }}", LAST_USER),
    "option": loop("{{ enable_thinking }}{{ tools }}"),
    "state": loop("{% set ns.n = ns.n + m.content|length %}{{ ns.n }}", COUNTER, "{{ ns.n }}"),
    "state by alias": loop("{% set x = ns %}{% set x.n = x.n + 1 %}", COUNTER, "{{ ns.n }}"),
    "state in a macro": loop(
        "{{ f(m) }}",
        COUNTER + "{% macro f(x) %}{% set ns.n = ns.n + 1 %}{{ enable_thinking }}{% endmacro %}",
        "{{ ns.n }}",
    ),
    "inner loop": loop("{% for c in m.role %}{{ loop.index }}{% endfor %}{{ loop.index }}"),
    "break": loop("{% if loop.index == 12 %}{% break %}{% endif %}"),
    "continue": loop("{% if m.role == 'user' %}{% continue %}{% endif %}"),
    "cycle": loop("{{ loop.cycle('a', 'b', 'c') }}{{ loop.changed(m.role) }}"),
    "captured": loop("", "{% set all %}", "{% endset %}{{ all|upper }}"),
    "twice": loop("a") + loop("b"),
    "backwards": loop("", over="messages|reverse"),
    "no added tokens": "{% for m in messages %}{{ m.content }}{% endfor %}",
    "a token across messages": "{% for m in messages %}t>{{ m.content }}</t> <{% endfor %}",
    "overlapping tokens": "{% for m in messages %}aa{{ m.content }}aaa{% endfor %}",
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_each_turn_has_the_ids_of_its_whole_text(name, tmp_path):
    write_files(tmp_path, exact_files(TEMPLATES[name], ["<t>", "</t>", "aa"]))
    assert compare_with_whole_texts(tmp_path) == 96
