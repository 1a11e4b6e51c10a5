"""The SAP Business One Service Layer, v1 (OData 3) and v2 (OData 4)."""
