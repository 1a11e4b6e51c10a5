entries:
  "100": tools
  "101": garden
  "102": kitchen
  "103": office
default: other
