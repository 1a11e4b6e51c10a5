"""What the practice company, a tool wholesaler, sells and to whom. Every company is made up."""

from typing import NamedTuple


class Product(NamedTuple):
    group: int
    name: str
    german_name: str
    sizes: tuple[str, ...]
    unit: str
    cents: int  # a typical net price
    grams: int


ITEM_GROUPS = {
    100: "Hand tools",
    101: "Power tools",
    102: "Fasteners",
    103: "Abrasives",
    104: "Adhesives and sealants",
    105: "Workwear",
}
BATCH_MANAGED_GROUP = 104  # chemicals expire

_THREADS = ("M4 x 20", "M5 x 25", "M6 x 30", "M8 x 40", "M10 x 60", "M12 x 80")
_GRITS = ("P40", "P60", "P80", "P120", "P240")
PRODUCTS = (
    Product(100, "Claw hammer", "Klauenhammer", ("450 g", "570 g", "680 g"), "pcs", 1690, 720),
    Product(100, "Combination spanner", "Ringmaulschlüssel", ("8 mm", "13 mm", "19 mm"), "pcs", 640, 110),
    Product(100, "Side cutter", "Seitenschneider", ("140 mm", "160 mm", "180 mm"), "pcs", 1850, 210),
    Product(100, "Screwdriver", "Schraubendreher", ("PH1", "PH2", "TX20", "TX25"), "pcs", 520, 85),
    Product(100, "Spirit level", "Wasserwaage", ("40 cm", "80 cm", "120 cm"), "pcs", 2490, 560),
    Product(101, "Cordless drill", "Akku-Bohrschrauber", ("12 V", "18 V"), "pcs", 12900, 1600),
    Product(101, "Angle grinder", "Winkelschleifer", ("115 mm", "125 mm", "230 mm"), "pcs", 8900, 2400),
    Product(101, "Jigsaw", "Stichsäge", ("550 W", "720 W"), "pcs", 10900, 2200),
    Product(102, "Hex bolt", "Sechskantschraube", _THREADS, "box", 1240, 1500),
    Product(102, "Socket cap screw", "Zylinderschraube", _THREADS, "box", 1480, 1300),
    Product(102, "Wall plug", "Spreizdübel", ("6 mm", "8 mm", "10 mm"), "box", 390, 180),
    Product(103, "Flap disc", "Fächerscheibe", _GRITS, "pack", 1990, 850),
    Product(103, "Sanding belt", "Schleifband", _GRITS, "pack", 890, 300),
    Product(104, "Wood glue", "Holzleim", ("250 g", "750 g"), "pcs", 590, 520),
    Product(104, "Silicone sealant", "Silikon-Dichtstoff", ("clear", "white", "grey"), "pcs", 480, 340),
    Product(105, "Work gloves", "Arbeitshandschuhe", ("size 8", "size 9", "size 10"), "pair", 340, 70),
    Product(105, "Safety boots", "Sicherheitsstiefel", ("size 41", "size 43", "size 45"), "pair", 6490, 1450),
)
SERIES = ("Basic", "Trade", "Pro", "Industrial", "Compact", "Heavy Duty")

# Codes that break careless quoting, encoding or typing.
AWKWARD_ITEM_CODES = ("A/B", "M8#20", "50%", "A+B &C", "O'Neil", "Größe", "0042")

MANUFACTURERS = {
    -1: "- No Manufacturer -",
    1: "Mockwell Tools",
    2: "Beispiel Werkzeugbau",
    3: "Placeholder Power",
    4: "Fictiva Fasteners",
}
PRICE_LISTS = {1: ("List price", "1.0"), 2: ("Trade", "0.85"), 3: ("Key accounts", "0.75")}
WEIGHT_UNITS = {1: ("mg", "Milligram", 1), 2: ("g", "Gram", 1000), 3: ("kg", "Kilogram", 1_000_000)}
KILOGRAM = 3
CURRENCIES = {"EUR": "Euro", "CHF": "Swiss franc", "USD": "US dollar"}
COUNTRIES = {"DE": "Germany", "AT": "Austria", "CH": "Switzerland"}
PARTNER_GROUPS = {100: "Customers", 101: "Suppliers"}
WAREHOUSES = {"01": "Main warehouse", "02": "Trade counter"}

TOWNS = (("10001", "Musterstadt"), ("20002", "Beispielhausen"), ("30003", "Probedorf"), ("40004", "Übungsau"))
CUSTOMER_NAMES = ("Example", "Sample", "Muster", "Placeholder", "Specimen")
CUSTOMER_TRADES = (
    "Joinery GmbH",
    "Roofing KG",
    "Metalworks AG",
    "Building Supplies GmbH",
    "Heating & Air KG",
)
SUPPLIERS = ("Mockwell Distribution GmbH", "Fictiva Import KG", "Beispiel Großhandel AG")
