"""The catalogue recipes, between the practice ERP and a real Shopware."""

import pytest

from tests.starter import test_recipes as recipes

globals().update({name: test for name, test in vars(recipes).items() if name.startswith("test_")})
box, project, pictures = recipes.box, recipes.project, recipes.pictures


@pytest.fixture
def shop(shopware):
    return shopware
