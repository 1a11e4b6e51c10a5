"""Every transformation, in the groups and the order of the reference."""

from waybill.mapping.transformations import arithmetic, convert, dates, generate, look_up, text
from waybill.mapping.transformations.base import Converter, Generator

Definition = type[Generator] | type[Converter]

GROUPS: dict[str, list[Definition]] = {
    "Generate": [
        generate.UtcNow,
        generate.NewGuid,
        generate.Environment,
        generate.ObjectType,
        generate.Concat,
        generate.Cases,
        generate.StableId,
    ],
    "Convert": [convert.ToBoolean, convert.ToInteger, convert.ToDecimal, convert.ToText],
    "Text": [text.Trim, text.Upper, text.Lower, text.Substring, text.Split, text.Replace],
    "Look up": [look_up.ValueTable, look_up.TargetKey, look_up.SourceKey],
    "Arithmetic": [
        arithmetic.Add,
        arithmetic.Subtract,
        arithmetic.Multiply,
        arithmetic.Divide,
        arithmetic.Round,
        arithmetic.Clamp,
    ],
    "Date": [dates.FormatDate, dates.ToDate, dates.ToDatetime],
    "Your own": [look_up.Python],
}
BY_NAME = {definition.name: definition for group in GROUPS.values() for definition in group}
