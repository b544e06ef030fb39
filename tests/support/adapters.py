"""vLLM's routes for LoRA adapters, for a scripted backend."""

from support.backend import Backend, model_card
from support.client import Client, Reply
from support.scripted_server import Request

LOAD, UNLOAD = "/v1/load_lora_adapter", "/v1/unload_lora_adapter"


def load(router: Client, name: str = "sql", query: str = "", **members: object) -> Reply:
    return router.post(LOAD + query, {"lora_name": name, "lora_path": f"/{name}"} | members)


def unload(router: Client, name: str = "sql", query: str = "") -> Reply:
    return router.post(UNLOAD + query, {"lora_name": name})


def results(reply: Reply) -> list[str]:
    return [engine["result"] for engine in reply.json()["engines"]]


def serve_adapters(backend: Backend) -> Backend:
    def change(request: Request) -> None:
        name = request.json()["lora_name"]
        others = [card for card in backend.cards if card["id"] != name]
        is_loaded = others != backend.cards
        if request.path == LOAD and is_loaded:
            return request.reply({"error": {"message": "It has already been loaded."}}, 400)
        if request.path == UNLOAD and not is_loaded:
            return request.reply({"error": {"message": "It cannot be found."}}, 404)
        if request.path == LOAD:
            others.append(model_card(name, root=request.json()["lora_path"], parent=backend.model))
        backend.cards = others
        request.reply("Success", headers={"Content-Type": "text/plain"})

    backend.routes |= {LOAD: change, UNLOAD: change}
    return backend
