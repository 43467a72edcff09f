"""Calls to the server that bypass the proxy, made as a rival worker or as an operator."""

import asyncio
from typing import Any
from urllib.parse import quote

import httpx

# Has characters that need escaping in a URL, on purpose.
RESOURCE = "jobs/naïve 100%?#"


class Project:
    def __init__(self, http: httpx.AsyncClient, url: str, admin_key: str, name: str = "") -> None:
        self.name = name
        self.admin_key = admin_key
        self._url = url
        self._http = http
        self._headers = {"Authorization": f"Bearer {admin_key}"}
        self._rival_lease = ""
        self._queued: list[asyncio.Task[dict[str, Any]]] = []

    async def issue_worker_key(self) -> None:
        self.worker_key = await self._send("POST", "keys", {"role": "worker"})

    async def call(self, name: str, fields: dict[str, Any], lease_id: str) -> dict[str, Any]:
        rival = {"resource": RESOURCE, "agent_id": "rival", "ttl_seconds": 600}
        if name == "rival_queues":
            queueing = self._send("POST", "leases", rival | fields | {"wait_seconds": 60})
            self._queued.append(asyncio.create_task(queueing))
            return {"ok": True}
        if name == "rival_acquires":
            reply = await self._send("POST", "leases", rival | fields)
            self._rival_lease = reply.get("lease_id", self._rival_lease)
            return reply
        fields = dict(fields)
        if name == "revoke_holder":
            return await self.call(
                "revoke", {}, await self.holder_of(fields.pop("resource", RESOURCE))
            )
        if name == "cancel_waiter":
            (waiter,) = (await self.call("status", {}, ""))["waiters"]
            fields["waiter_id"] = waiter["waiter_id"]
        resource = f"resources/{quote(fields.pop('resource', RESOURCE), safe='')}"
        method, path = {
            "rival_renews": ("POST", f"leases/{self._rival_lease}/renew"),
            "rival_checkpoints": ("PUT", f"leases/{self._rival_lease}/checkpoint"),
            "rival_releases": ("DELETE", f"leases/{self._rival_lease}"),
            "lease": ("GET", f"leases/{lease_id}"),
            "revoke": ("POST", f"leases/{lease_id}/revoke"),
            "revoke_key": ("DELETE", f"keys/{self.worker_key['key_id']}"),
            "status": ("GET", f"{resource}/status"),
            "history": ("GET", f"{resource}/history"),
            "set_policy": ("PUT", f"{resource}/policy"),
            "freeze": ("POST", f"{resource}/freeze"),
            "unfreeze": ("POST", f"{resource}/unfreeze"),
            "cancel_waiter": ("POST", f"{resource}/cancel"),
            "usage": ("GET", "usage"),
        }[name]
        return await self._send(method, path, fields)

    async def holder_of(self, resource: str) -> str:
        """Returns the id of the resource's only live lease."""
        status = await self.call("status", {"resource": resource}, "")
        (holder,) = status["holders"]
        return str(holder["lease_id"])

    async def count_live_leases(self) -> int:
        count, fields = 0, {"limit": 100}
        while True:
            page = await self._send("GET", "leases", fields)
            count += len(page["leases"])
            if not page.get("next_cursor"):
                return count
            fields["cursor"] = page["next_cursor"]

    async def close(self) -> None:
        for task in self._queued:
            task.cancel()
        await asyncio.gather(*self._queued, return_exceptions=True)

    async def _send(self, method: str, path: str, fields: dict[str, Any]) -> dict[str, Any]:
        reply = await self._http.request(
            method, f"{self._url}/v1/{path}", json=fields or None, headers=self._headers
        )
        body: dict[str, Any] = reply.json()
        return body | {"ok": reply.is_success}
