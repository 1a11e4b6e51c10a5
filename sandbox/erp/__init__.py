"""The practice SAP Business One Service Layer."""
