"""The practice Shopware 6 Admin API."""
