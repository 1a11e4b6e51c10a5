"""Findings for a step whose requests would miss the address of their record."""

from waybill.config.findings import Place
from waybill.config.mappings import Row
from waybill.config.route import Step, Update
from waybill.connectors.protocols import Conventions
from waybill.planning.templates import KEY, split_template

_SAME_ADDRESS = "every record would go to the same address"


def check_paths(step: Step, target: Conventions, place: Place) -> None:
    """Warnings where some APIs work so, as those do that take the key from the document."""
    if step.graphql or step.mode == "read" or any("{{" in text for text in step.headers.values()):
        return
    around, names = split_template(step.path, Place(""))
    fix = "name the record in the path with {{key}}"
    if step.method == "PATCH" and not (names or step.bulk):
        is_entity_set = step.path.strip("/") == target.entity
        (place.at("path").error if is_entity_set else place.at("path").warn)(_SAME_ADDRESS, fix)

    keys = [row.source for row in step.mappings if isinstance(row, Row) and row.key]
    ends_with_key = names and names[-1] in keys and around[-2].endswith("/") and not around[-1].strip("/")
    if ends_with_key and KEY not in names and not (step.method or step.bulk or target.create_method):
        place.at("path").warn(
            "without {{key}} this path gets a POST, which most APIs refuse at a record's address",
            f"write {{{{key}}}} for {{{{{names[-1]}}}}} to send a PUT, or add `method: POST`",
        )

    update = step.update or Update()
    is_fixed = update.path and "{{" not in update.path and not (update.key_to or update.bulk)
    if is_fixed and (update.method or target.update_method) != "POST":
        place.at("update", "path").warn(_SAME_ADDRESS, f"{fix}, or remove `path`")
