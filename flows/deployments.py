"""Keeps Prefect's deployments in step with the routes. What people have set in Prefect stays as it is."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from copy import deepcopy

from waybill.config import json_codec
from waybill.config.environments import project_name
from waybill.engine.engine import Engine
from waybill.flows.definitions import OWNER, Definition, flow_name, timing_entry
from waybill.flows.parameters import parameters_of
from waybill.flows.rest import Api, Json, Refused, among, read_all
from waybill.flows.switches import all_off, note_schedules, switched_on, switched_to, timing_from
from waybill.planning.timings import kind_of_slug
from waybill.state.deployments import Deployment, prefect_home, read_deployments, write_deployments

_KEPT_IN_A_MOVE = ("parameters", "tags", "job_variables", "work_pool_name", "paused")

Form = Callable[[list[str]], Awaitable[Json]]  # the parameters' schema for these offers
Switch = Callable[[str, bool, str | None], Awaitable[None]]  # a route's automation, with a reason for a pause


class DeploymentSync:
    def __init__(self, engine: Engine, api: Api, form: Form, switch: Switch) -> None:
        self.by_route: dict[str, Json] = {}  # as Prefect had them in the last round
        self.noted = read_deployments(engine.root)
        self._engine, self._api, self._form, self._switch = engine, api, form, switch
        self._written = deepcopy(self.noted)
        self.noted.project = self.noted.project or project_name(engine.root)
        # The first activation's time tells projects apart, and outlasts a move and a restore.
        self._tag = OWNER + json_codec.fingerprint(repr(engine.store.snapshot(1).created_at))[:8]

    async def keep_in_step(self, wanted: Sequence[Definition]) -> list[str]:
        """Returns what Prefect has refused."""
        refusals = []
        try:
            await self._take_over_earlier_note()
            ids = [known.id for known in self.noted.routes.values() if known.id]
            found = {one["id"]: one for one in await self._read(ids)}
            if len(found) < len(ids):
                await self._notice_deletions(found)
            automated = await asyncio.to_thread(self._engine.store.switches.automated)
            for one in wanted:
                known, on = self.noted.routes.setdefault(one.route, Deployment()), one.route in automated
                try:
                    self.by_route[one.route] = await self._keep(one, known, found.get(known.id), on)
                except Refused as refusal:  # the other routes go on
                    refusals.append(f"the deployment of {one.route} was refused: {refusal}")
            for route_id in self.noted.routes.keys() - {one.route for one in wanted}:
                self.by_route.pop(route_id, None)
                if self.noted.routes[route_id].id in found:
                    await self._api("DELETE", f"/deployments/{self.noted.routes[route_id].id}")
                del self.noted.routes[route_id]
        finally:
            if self.noted != self._written:
                write_deployments(self._engine.root, self.noted)
                self._written = deepcopy(self.noted)
        return refusals

    async def _keep(self, wanted: Definition, known: Deployment, current: Json | None, on: bool) -> Json:
        if current and (chosen := switched_to(known, current)) is not None:
            if chosen != on:
                await self._switch(wanted.route, chosen, None)
            on = known.automated = chosen
        if not current or known.version != self._version(wanted):
            was_on, current = known.automated, await self._apply(wanted, known, current)
            known.automated = not (current["paused"] or all_off(current))  # which is no person's switch
            if on and was_on and all_off(current):
                on = False
                await self._switch(wanted.route, False, "all its schedules are switched off in Prefect")
        if on == (current["paused"] or all_off(current)):
            current = await self._mirror(known, current, on)
        known.automated, known.paused = on, current["paused"]
        note_schedules(known, current, wanted.schedules)
        return current

    def _version(self, wanted: Definition) -> str:
        return f"{wanted.version} {self.noted.project}"

    async def _mirror(self, known: Deployment, current: Json, on: bool) -> Json:
        path = f"/deployments/{current['id']}"
        if on and all_off(current):  # one that was off before the pause stays off
            ids = [one["id"] for one in current["schedules"]]
            for schedule_id in [one for one in ids if one in known.last_on] or ids:
                await self._api("PATCH", f"{path}/schedules/{schedule_id}", {"active": True})
        if current["paused"] == on:
            await self._api("POST", f"{path}/{'resume' if on else 'pause'}_deployment")
        return await self._get(path)

    async def _apply(self, wanted: Definition, known: Deployment, old: Json | None) -> Json:
        """Only what comes from the route is written, and only when the route has changed."""
        flow = await self._flow(wanted)
        fields: Json = {
            "version": wanted.version,
            "entrypoint": wanted.entrypoint,
            "description": wanted.description,
            "parameter_openapi_schema": await self._form(wanted.offers),
        }
        if wanted.work_pool or known.work_pool:  # otherwise it is the person's, from `prefect deploy`
            fields["work_pool_name"] = wanted.work_pool
        named = {"flows": {"id": among([flow["id"]])}, "deployments": {"name": among([wanted.route])}}
        if current := next(iter(await self._api("POST", "/deployments/filter", named)), None):
            await self._api(
                "PATCH", f"/deployments/{current['id']}", fields | _kept_defaults(current, wanted)
            )
            await self._renew_schedules(wanted, known, current, deleted=current["id"] == known.id)
            current = await self._get(f"/deployments/{current['id']}")
        elif old:
            kept = {name: old[name] for name in _KEPT_IN_A_MOVE} | _kept_defaults(old, wanted)
            current = await self._create(flow, wanted, kept | fields, _moved_schedules(old, wanted))
            await self._renew_schedules(wanted, known, current, deleted=True)
            current = await self._get(f"/deployments/{current['id']}")
        else:
            schedules = [_schedule(wanted, one.slug, one.slug not in known.off) for one in wanted.schedules]
            current = await self._create(flow, wanted, fields | {"paused": True}, schedules)
        if old and old["id"] != current["id"]:
            await self._api("DELETE", f"/deployments/{old['id']}")
        known.id, known.version, known.work_pool = current["id"], self._version(wanted), wanted.work_pool
        known.slugs, known.paused = [one.slug for one in wanted.schedules], current["paused"]
        return current

    async def _create(self, flow: Json, wanted: Definition, fields: Json, schedules: list[Json]) -> Json:
        names = {"flow_id": flow["id"], "name": wanted.route, "pull_steps": [], "schedules": schedules}
        created: Json = await self._api("POST", "/deployments/", fields | names)
        return created

    async def _renew_schedules(
        self, wanted: Definition, known: Deployment, current: Json, *, deleted: bool
    ) -> None:
        """With `deleted`, one of ours that is missing was deleted by a person, and stays so.

        A schedule that takes the place of one of its kind that was off is off too.
        """
        path, slugs = f"/deployments/{current['id']}/schedules", [one.slug for one in wanted.schedules]
        present, on = (
            {one["slug"] for one in current["schedules"]},
            {one["slug"] for one in switched_on(current)},
        )
        dropped = [slug for slug in known.slugs if slug not in slugs]
        stay_off = {kind_of_slug(slug) for slug in dropped if slug not in on}
        new = [slug for slug in slugs if slug not in present and not (deleted and slug in known.slugs)]
        if new:
            paused = all_off(current)
            schedules = [
                _schedule(wanted, slug, not paused and kind_of_slug(slug) not in stay_off) for slug in new
            ]
            await self._api("POST", path, schedules)
        for schedule in current["schedules"]:
            if schedule["slug"] in dropped:
                await self._api("DELETE", f"{path}/{schedule['id']}")

    async def _flow(self, wanted: Definition) -> Json:
        """Where another project has the name, this one gets a longer one."""
        name = flow_name(wanted.title, self.noted.project)
        flow: Json = await self._api("POST", "/flows/", {"name": name, "tags": [self._tag]})
        if self._tag not in flow["tags"]:
            mark = f" {self._tag.removeprefix(OWNER)}"
            if any(tag.startswith(OWNER) for tag in flow["tags"]) and not self.noted.project.endswith(mark):
                self.noted.project += mark
                return await self._flow(wanted)
            await self._api("PATCH", f"/flows/{flow['id']}", {"tags": [*flow["tags"], self._tag]})
        if flow["id"] not in self.noted.flows:
            self.noted.flows.append(flow["id"])
        return flow

    async def _notice_deletions(self, found: dict[str, Json]) -> None:
        """A server that has none of the project's flows is a new one, and nobody has deleted anything."""
        same_server = await self._api("POST", "/flows/count", {"flows": {"id": among(self.noted.flows)}})
        for route_id, known in self.noted.routes.items():
            if known.id and known.id not in found:
                if same_server and known.automated:
                    await self._switch(route_id, False, "its deployment was deleted in Prefect")
                self.by_route.pop(route_id, None)
                known.id, known.automated = "", False

    async def _take_over_earlier_note(self) -> None:
        """An earlier Waybill noted only its deployments' ids, each with whether it was on."""
        path = prefect_home(self._engine.root) / "deployments.json"
        if not self._written.project and not self.noted.routes:
            with suppress(OSError, ValueError):
                agreed = json.loads(path.read_text())
                for one in await self._read(list(agreed)):
                    self.noted.routes[one["name"]] = Deployment(
                        one["id"], automated=agreed[one["id"]], paused=True
                    )
                    self.noted.flows.append(one["flow_id"])

    async def _read(self, ids: list[str]) -> list[Json]:
        return (
            await read_all(self._api, "/deployments/filter", {"deployments": {"id": among(ids)}})
            if ids
            else []
        )

    async def _get(self, path: str) -> Json:
        deployment: Json = await self._api("GET", path)
        return deployment


def _schedule(wanted: Definition, slug: str, active: bool) -> Json:
    (one,) = [one for one in wanted.schedules if one.slug == slug]
    parameters = parameters_of(one.request)
    return {"slug": slug, "schedule": timing_entry(one.timing), "parameters": parameters, "active": active}


def _moved_schedules(old: Json, wanted: Definition) -> list[Json]:
    """Those of an earlier Waybill have no slug, and are known by their times."""
    unnamed = {one.timing: one.slug for one in wanted.schedules if one.slug not in str(old["schedules"])}
    return [
        {name: one[name] for name in ("schedule", "parameters", "active")}
        | {"slug": one["slug"] or unnamed.pop(timing_from(one["schedule"]), None)}  # type: ignore[arg-type]
        for one in old["schedules"]
    ]


def _kept_defaults(deployment: Json, wanted: Definition) -> Json:
    """Prefect refuses a form that a person's default values no longer fit."""
    given = deployment["parameters"].items()
    return {
        "parameters": {
            name: value for name, value in given if (value if name == "run" else name) in wanted.offers
        }
    }
