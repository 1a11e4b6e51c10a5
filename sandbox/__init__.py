"""A practice ERP, REST shop and Shopware shop on loopback sockets.

Nothing here imports the rest of Waybill, so that the two can disagree.
"""

from waybill.sandbox.box import Sandbox
from waybill.sandbox.business import open_for_business, write_invoices
from waybill.sandbox.erp.errors import ErpError
from waybill.sandbox.faults import Fault
from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.wire import Request

__all__ = ["ErpError", "Fault", "Request", "Sandbox", "ShopwareError", "open_for_business", "write_invoices"]
