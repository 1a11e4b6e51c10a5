"""What a case means, in plain words: what happened, what to do, and who can do it."""

import re
from typing import NamedTuple

from waybill.console.language import N_, _

_CLERK = N_("Anyone who may decide here and can look into %(target)s.")
_SOURCE_KEEPER = N_("Whoever maintains the record in %(source)s.")
_DATA_KEEPER = N_("Whoever maintains the data in %(source)s or %(target)s.")
_CONSULTANT = N_("Whoever maintains Waybill's configuration.")


class Explanation(NamedTuple):
    happened: str
    advice: str
    who: str


_LOOK_FIRST = Explanation(
    N_("A person has to look at it first"),
    N_("Settle what the reason names, and retry. If you have dealt with it by hand, dismiss the case."),
    _DATA_KEEPER,
)
# By the status and the reason; the first that fits counts.
_KINDS = {
    r"^review (?:element \S+: )?review: ": _LOOK_FIRST,
    r"reconcile: ": Explanation(
        N_("A reconcile has found that it is not right in %(target)s"),
        N_("Put it right in %(target)s and say “It is there”. If it is to stay as it is, dismiss the case."),
        _CLERK,
    ),
    r"verify: ": Explanation(
        N_("%(target)s has stored something other than what was expected"),
        N_(
            "Compare the values. Correct the record in %(target)s and retry, "
            "or accept it by dismissing the case."
        ),
        _CLERK,
    ),
    r"could not be verified": Explanation(
        N_("It was sent, but could not be checked in %(target)s"),
        N_("Retry. That checks it again, and does not create it a second time."),
        _CLERK,
    ),
    r"it was sent, and has since left": Explanation(
        N_("It was cancelled or withdrawn in %(source)s after %(target)s had received it"),
        N_("Cancel or correct it in %(target)s by hand, and dismiss the case."),
        _CLERK,
    ),
    r"keeps it as .* until it is approved": Explanation(
        N_("%(target)s holds it as a draft that waits for approval"),
        N_(
            "Have the draft approved and added in %(target)s. Then retry, "
            "or enter its key with “It is there”."
        ),
        N_("Whoever approves documents in %(target)s."),
    ),
    r"may have been sent after the backup|waited when the state was restored": Explanation(
        N_("It may have been sent after the backup that was restored"),
        N_("Look the record up in %(target)s, and decide by what you find there."),
        _CLERK,
    ),
    r"it is unknown whether": Explanation(
        N_("It is not known whether %(target)s has received it"),
        N_("Look the record up in %(target)s, and say whether it is there. Until then it is not sent again."),
        _CLERK,
    ),
    r'(?P<value>"[^"]*"|\S+) is not in the table "(?P<table>[^"]*)"': Explanation(
        N_("The value table %(table)s has no entry for %(value)s"),
        N_("Add %(value)s to the table %(table)s and activate the configuration. Then retry."),
        _CONSULTANT,
    ),
    r"back after its Delete": Explanation(
        N_("It is back in %(source)s after it was reported as deleted"),
        N_(
            "Waybill does not create it a second time. Restore it in %(target)s by hand, "
            "and dismiss the case."
        ),
        _CLERK,
    ),
    r"this step can only create": Explanation(
        N_("It was changed in %(source)s after %(target)s had received it"),
        N_("Waybill does not change it there. Make the change in %(target)s by hand, and dismiss the case."),
        _CLERK,
    ),
    r"^conflict ": Explanation(
        N_("Both %(source)s and %(target)s have changed it"),
        N_("Compare the values, and choose which side is right. Ours is that of %(source)s."),
        _CLERK,
    ),
    r"the target no longer has it": Explanation(
        N_("It has disappeared from %(target)s"),
        N_("If it was removed on purpose, dismiss the case. “It is not there” creates it again."),
        _CLERK,
    ),
    r"(?:required value|business requires) is missing": Explanation(
        N_("A required value is missing"),
        N_("Fill in the value in %(source)s. Then retry."),
        _SOURCE_KEEPER,
    ),
    r"find leads to": Explanation(
        N_("It is not clear which record of %(target)s is meant"),
        N_(
            "Look at the records that are named, and correct or cancel the wrong one in %(target)s. "
            "Then retry."
        ),
        _DATA_KEEPER,
    ),
    r"the source has no such record|left the source": Explanation(
        N_("%(source)s no longer lists it"),
        N_("If it is still wanted, retry it with the stored data. Otherwise dismiss the case."),
        _SOURCE_KEEPER,
    ),
    r"HTTP 5\d\d|time limit|could not be read": Explanation(
        N_("A system failed on this record"),
        N_("Retry. If it fails again, pass the reason on to whoever runs that system."),
        _CLERK,
    ),
    r"HTTP \d\d\d": Explanation(
        N_("%(target)s has refused it"),
        N_("Correct what %(target)s objects to, there or in %(source)s. Then retry."),
        _DATA_KEEPER,
    ),
    r"^review ": _LOOK_FIRST,
    r"": Explanation(
        N_("Its values cannot be prepared for %(target)s"),
        N_("Correct the value in %(source)s, or have the route's mapping changed. Then retry."),
        N_("Whoever maintains the record in %(source)s, or Waybill's configuration."),
    ),
}


def explain(status: str, reason: str | None, source: str, target: str) -> Explanation:
    """`source` and `target` are the names of the route's connections."""
    text = f"{status} {reason or ''}"
    found, words = next((found, one) for kind, one in _KINDS.items() if (found := re.search(kind, text)))
    values = found.groupdict() | {"source": _quoted(source), "target": _quoted(target)}
    if "table" in values:
        values |= {"table": _quoted(values["table"]), "value": _quoted(values["value"].strip('"'))}
    return Explanation(*(_(part, **values) for part in words))


def _quoted(name: str) -> str:
    return _("“%(name)s”", name=name)
