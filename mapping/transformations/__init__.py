"""The transformations. Each is defined once; schema, reference page and tests are derived from that."""

from waybill.mapping.transformations.chain import compile_chain, differs_every_time, generates

__all__ = ["compile_chain", "differs_every_time", "generates"]
