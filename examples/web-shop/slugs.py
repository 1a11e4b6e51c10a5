import re


def slug(name):
    return re.sub(r"\W+", "-", name.lower()).strip("-")
