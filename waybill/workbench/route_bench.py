"""The calls of the Python API with which a route is tried. None of them sends anything."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.engine.active import checked_draft
from waybill.engine.event_loop import run_blocking
from waybill.mapping import MappingFailed, Message, exact_copy
from waybill.operations import inspection
from waybill.operations.access import Access
from waybill.operations.remembered import recorded_keys, stored_records
from waybill.planning.samples import as_message
from waybill.state.folder import state_folder

if TYPE_CHECKING:
    from pandas import DataFrame

    from waybill.workbench.known_keys import GivenKeys
    from waybill.workbench.panel import MapResult, Panel
    from waybill.workbench.records import MappedRecords, Records
    from waybill.workbench.sampling import KeptSample

MOST_RECORDS = 10_000

Named = Mapping[str, Any] | None
Version = int | Literal["active"] | None  # a snapshot, or None for the draft


def exact(record: Any) -> Any:
    try:
        return exact_copy(record)
    except MappingFailed as error:
        raise ConfigError(f"the record cannot be used: {error}") from None


class RouteBench:
    def __init__(self, route_id: str, access: Access, secrets: Callable[[], Secrets]) -> None:
        self.id = route_id
        self._root, self._access, self._secrets = access.root, access, secrets

    def map(
        self,
        record: Any = None,
        *,
        event_type: str | None = None,
        enrichments: Named = None,
        sub_objects: Named = None,
        responses: Named = None,
        keys: GivenKeys | None = None,
    ) -> MapResult:
        """Try the draft's mappings on one record, or on the sample. No system is asked."""
        from waybill.workbench.panel import Trial

        panel = self._panel()
        record = panel.sample() if record is None else record
        return panel.map(
            Trial(record, event_type, enrichments or {}, sub_objects or {}, responses or {}, keys or {})
        )

    def map_all(
        self,
        records: Iterable[Any],
        *,
        snapshot: Version = None,
        event_type: str | None = None,
        responses: Named = None,
        keys: GivenKeys | None = None,
    ) -> MappedRecords:
        """Like `map`, for many. With `snapshot`, a number or "active", that version maps them."""
        from waybill.workbench.panel import Trial
        from waybill.workbench.records import MappedRecords

        trial = Trial(None, event_type, responses=responses or {}, keys=keys or {})
        return MappedRecords(self._panel(snapshot), records, trial)

    def compare(
        self, records: Iterable[Any], old: Version = "active", new: Version = None, **options: Any
    ) -> DataFrame:
        """The fields that two versions fill differently; by default, the active snapshot and the draft."""
        records = list(records) if iter(records) is records else records
        before, after = (self.map_all(records, snapshot=one, **options) for one in (old, new))
        return before.compare(after)

    def save_test(
        self,
        record: Any,
        name: str,
        *,
        mask: bool = True,
        event_type: str | None = None,
        enrichments: Named = None,
        responses: Named = None,
        keys: GivenKeys | None = None,
    ) -> str:
        """Add a case that expects what the draft makes of this record now. Returns the file's name."""
        from waybill.workbench.panel import Trial
        from waybill.workbench.saving_tests import save_test

        panel = self._panel()
        record = panel.sample() if record is None else record
        trial = Trial(record, event_type, enrichments or {}, {}, responses or {}, keys or {})
        return save_test(panel, trial, name, mask=mask)

    def records(
        self, *keys: str | int, limit: int = 500, filtered: bool = True, stored: bool = False
    ) -> Records:
        """Read the records with these keys, or the first that pass the draft's filter, with additional data.

        `stored` takes them from the history. So does a route that cannot ask its source for them.
        """
        from waybill.workbench.records import Records

        if not 0 < limit <= MOST_RECORDS or len(keys) > MOST_RECORDS:
            raise ConfigError(f"from 1 to {MOST_RECORDS:,} records can be read at once")
        project, names = checked_draft(self._root), list(dict.fromkeys(map(str, keys)))
        source = inspection.route_to_read(project, self.id).source
        looking = project, self.id, self._secrets()
        if source.origin == "dataset" and names and not stored:
            return Records(run_blocking(inspection.given_records(*looking, names)))
        found: list[inspection.Record] = []
        if source.endpoint and source.origin != "dispatch" and not stored:
            count = MOST_RECORDS if names else limit
            found = run_blocking(inspection.first_records(*looking, count, filtered=filtered))
            found = [one for one in found if not names or one.key in names]
        missing = [name for name in names if all(one.key != name for one in found)]
        is_due = stored or (source.origin != "dataset" and (missing or not found))
        if (
            is_due
            and self._has_state()
            and (kept := self._access.call(stored_records, self.id, missing, limit))
        ):
            found += run_blocking(inspection.given_records(*looking, (), kept))
        if lost := [name for name in missing if all(one.key != name for one in found)]:
            raise ConfigError(f'"{self.id}" has no record "{lost[0]}" that waits or is in its history')
        return Records(found)

    def sample(
        self, *keys: str | int, record: Any = None, step: str | None = None, mask: bool = True
    ) -> KeptSample:
        """Keep a sample in the project: these records, a given one, or the few that show most fields.

        With `step`, it is a record of that step's target, given or fetched by its key there.
        """
        from waybill.workbench import sampling

        project = checked_draft(self._root)
        route = inspection.route_to_read(project, self.id)
        if keys and record is not None:
            raise ConfigError("give either keys or a record")
        if step is not None:
            sampling.step_index(route, step)
        if record is not None:
            messages = [as_message(one) for one in _objects(record)]
        elif step is not None:
            if not keys:
                raise ConfigError("name a record of the target by its key there, or give one")
            looking = project, self.id, self._secrets(), step
            fetched = [run_blocking(inspection.target_record(*looking, str(key))) for key in keys]
            messages = [as_message(one) for one in _objects(fetched)]
        elif keys:
            messages = list(self.records(*keys))
        else:
            read = partial(self.records, limit=sampling.RECORDS_SEARCHED)
            messages = sampling.most_telling(list(read() or read(filtered=False)))
        if not messages:
            raise ConfigError(f'"{self.id}" has no record just now; paste one with --record FILE')
        return sampling.keep_sample(project, self.id, route, step, messages, mask)

    def count(self) -> int:
        """How many records pass the draft's data filter just now."""
        return run_blocking(inspection.count_matches(checked_draft(self._root), self.id, self._secrets()))

    def preview(
        self,
        key: str | int | None = None,
        *,
        record: Any = None,
        draft: bool = False,
        structure: bool = False,
    ) -> Message:
        """The message that the mappings would see, for the record with this key or for a given one.

        Uses the draft if asked, or if the route is not active. Without a record it is the draft's sample,
        or else its `structure`: the fields with their types.
        """
        from waybill.operations.activation import active_content

        if (key is not None) + (record is not None) + structure > 1:
            raise ConfigError("give either a key or one record, or ask for the structure")
        if key is None and record is None:
            from waybill.workbench.sampling import preview_without_record

            project = checked_draft(self._root)
            route = inspection.route_to_read(project, self.id)
            return preview_without_record(project, self.id, route, skeleton=structure)
        if record is not None and not isinstance(record, Mapping):
            raise ConfigError("the record cannot be used: it is not a JSON object")
        keys, records = ([], [exact(record)]) if key is None else ([str(key)], [])
        content = None if draft else self._access.call(active_content)
        active = Project.from_content(self._root, content) if content else None
        project = active if active and self.id in active.route_files else checked_draft(self._root)
        (found,) = run_blocking(inspection.given_records(project, self.id, self._secrets(), keys, records))
        for note in (
            ["it lies outside the data filter"] * (not found.in_filter) + found.problems + found.notes
        ):
            self._access.notice(f"{'the record' if key is None else key}: {note}")
        return found.message

    def _panel(self, snapshot: Version = None) -> Panel:
        from waybill.operations.snapshots import snapshot_content
        from waybill.workbench.panel import Panel

        if snapshot is None:
            project = Project.read(self._root)
        elif snapshot == "active" or type(snapshot) is int:
            content = self._access.call(snapshot_content, None if snapshot == "active" else snapshot)
            project = Project.from_content(self._root, content)
        else:
            raise ConfigError('a version is a snapshot\'s number, "active", or None for the draft')
        return Panel(project, self.id, self._recorded_keys)

    def _recorded_keys(self, route_id: str, keys: list[str]) -> list[tuple[str, str]] | None:
        return self._access.call(recorded_keys, route_id, keys) if self._has_state() else None

    def _has_state(self) -> bool:
        """So that a look makes none."""
        return bool(self._access.service()) or (state_folder(self._root) / "project.duckdb").exists()


def _objects(given: Any) -> list[Any]:
    objects = given if isinstance(given, list) else [given]
    if not all(isinstance(one, Mapping) for one in objects):
        raise ConfigError("the record cannot be used: it is not a JSON object")
    return [exact(one) for one in objects]
