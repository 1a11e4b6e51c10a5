"""Where the console's pages are."""

from urllib.parse import quote, urlencode

ROOT = "/console"


def address(*parts: str, **query: object) -> str:
    """Every part is encoded, so no name or key can lead elsewhere. Empty query values are left out."""
    path = "/".join(quote(part, safe="") for part in parts)
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{ROOT}/{path}" + f"?{given}" * bool(given)
