"""The tests that every kind of connector must pass, to be run by pytest.

class TestMyKind(Conformance):
    @pytest.fixture
    def subject(self):
        return Subject(connection={...}, source={...}, step={...}, name_field="sku", text_field="title")
"""

from waybill.conformance.subject import Subject
from waybill.conformance.suite import Conformance

__all__ = ["Conformance", "Subject"]
