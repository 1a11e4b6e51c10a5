"""Waybill beside other tools on one workload. See README.md."""
