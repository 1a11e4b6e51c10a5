"""Shopware 6's Admin API."""
