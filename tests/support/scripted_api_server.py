"""A Kubernetes API server that can fail in ways that a real one cannot be told to."""

import copy
import json
import re
import ssl
import threading
import time
import uuid
from typing import NamedTuple

from support.kubernetes import NAMESPACE, Manifest
from support.scripted_server import Handler, Request, ScriptedServer


class Change(NamedTuple):
    version: int
    plural: str
    before: Manifest | None
    after: Manifest | None


def status_object(code: int, message: str) -> Manifest:
    return {"kind": "Status", "status": "Failure", "code": code, "message": message}


class ScriptedApiServer(ScriptedServer):
    """Lists in pages, watches and patches labels, in one namespace. While `on_list` or `on_watch`
    is set, it answers those requests instead."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self.token: str | None = "first-token"
        self.page_size = 500
        self.on_list: Handler | None = None
        self.on_watch: Handler | None = None
        self.lists: list[Request] = []
        self.watches: list[Request] = []
        self.patches: list[Request] = []
        self._objects: dict[str, dict[str, Manifest]] = {}
        self._changes: list[Change] = []
        self._version = 1
        self._watch_epoch = 0
        self._changed = threading.Condition()
        super().__init__(tls=tls)

    def get(self, plural: str, name: str) -> Manifest:
        return copy.deepcopy(self._objects[plural][name])

    def put(self, plural: str, manifest: Manifest) -> None:
        manifest = copy.deepcopy(manifest)
        manifest["metadata"].setdefault("uid", str(uuid.uuid4()))
        self._change(plural, manifest["metadata"]["name"], manifest, announce=True)

    def delete(self, plural: str, name: str, announce: bool = True) -> None:
        self._change(plural, name, None, announce)

    def end_watches(self) -> None:
        with self._changed:
            self._watch_epoch += 1
            self._changed.notify_all()

    def stop(self) -> None:
        self.end_watches()
        super().stop()

    def handle(self, request: Request) -> None:
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            request.reply(status_object(401, "Unauthorized"), 401)
            return
        group, _, rest = request.path.partition(f"/namespaces/{NAMESPACE}/")
        plural, *name = rest.split("/")
        # A custom resource is known as PLURAL.GROUP, once it has had an object.
        if group != "/api/v1":
            plural += "." + group.split("/")[2]
            if plural not in self._objects and not self.on_list:
                request.reply(status_object(404, "Not Found"), 404)
                return
        if request.method == "PATCH":
            self.patches.append(request)
            self._patch_labels(request, plural, name[0])
        elif "watch" in request.query:
            self.watches.append(request)
            (self.on_watch or (lambda _: self._watch(request, plural)))(request)
        else:
            self.lists.append(request)
            (self.on_list or (lambda _: self._list(request, plural)))(request)

    def _change(self, plural: str, name: str, after: Manifest | None, announce: bool) -> None:
        with self._changed:
            self._version += 1
            objects = self._objects.setdefault(plural, {})
            before = objects.pop(name, None)
            if after:
                after["metadata"]["resourceVersion"] = str(self._version)
                objects[name] = after
            if announce:
                self._changes.append(Change(self._version, plural, before, after))
            self._changed.notify_all()

    def _list(self, request: Request, plural: str) -> None:
        with self._changed:
            version, objects = self._version, sorted(self._objects.get(plural, {}).items())
        items = [each for _, each in objects if _is_selected(each, request)]
        start = int(request.query.get("continue", "from=0").removeprefix("from="))
        end = start + min(self.page_size, int(request.query["limit"]))
        more = {"continue": f"from={end}"} if end < len(items) else {}
        metadata = {"resourceVersion": str(version)} | more
        request.reply({"metadata": metadata, "items": items[start:end]})

    def _watch(self, request: Request, plural: str) -> None:
        seen = int(request.query["resourceVersion"])
        ends_at = time.monotonic() + int(request.query["timeoutSeconds"])
        with self._changed:
            epoch = self._watch_epoch
            request.start_stream(headers={"Content-Type": "application/json"})
            while epoch == self._watch_epoch and time.monotonic() < ends_at:
                for change in self._changes:
                    if change.version > seen and change.plural == plural:
                        _send_event(request, change)
                seen = self._version
                self._changed.wait(ends_at - time.monotonic())
        request.end_stream()

    def _patch_labels(self, request: Request, plural: str, name: str) -> None:
        manifest = self.get(plural, name)
        labels = manifest["metadata"]["labels"] | request.json()["metadata"]["labels"]
        manifest["metadata"]["labels"] = {key: text for key, text in labels.items() if text}
        self.put(plural, manifest)
        request.reply(manifest)


def _is_selected(manifest: Manifest | None, request: Request) -> bool:
    if manifest is None:
        return False
    labels = manifest["metadata"].get("labels", {})
    terms = re.findall(
        r"([^,= ]+)(?:=([^,]*)| in \((.*?)\))", request.query.get("labelSelector", "")
    )
    return all(labels.get(key) in (one or several).split(",") for key, one, several in terms)


def _send_event(request: Request, change: Change) -> None:
    was, now = _is_selected(change.before, request), _is_selected(change.after, request)
    if was or now:
        kind = "DELETED" if not now else "MODIFIED" if was else "ADDED"
        manifest = copy.deepcopy(change.after if now else change.before)
        assert manifest
        manifest["metadata"]["resourceVersion"] = str(change.version)
        line = json.dumps({"type": kind, "object": manifest}).encode() + b"\n"
        request.send_chunk(line[:20])
        request.send_chunk(line[20:])
