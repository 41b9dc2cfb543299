"""The recipes that come with the package."""

from pathlib import Path

from ...datamodules.common.errors import unknown
from ...datamodules.common.files import PathLike
from ...zoo.registry import SHIPPED

RECIPES = {path.stem: path for path in sorted([*Path(__file__).parent.glob("*.yaml"), *SHIPPED.glob("*/*.yaml")])}


def find_recipe(recipe: PathLike) -> Path:
    """A YAML file, or the name of one of ours."""
    path = Path(recipe)
    if path.is_file():
        return path
    if path.stem not in RECIPES or path.parent not in (Path(), Path("recipes")):
        raise unknown("recipe", recipe, ["a YAML file", *RECIPES])
    return RECIPES[path.stem]
