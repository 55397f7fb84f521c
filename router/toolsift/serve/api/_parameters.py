"""The parameters that several routes take."""

from typing import Annotated

from fastapi import Path, Query

from toolsift.serve._settings import CATALOG_NAME

CatalogName = Annotated[str, Path(pattern=CATALOG_NAME, examples=["default"])]
Offset = Annotated[int, Query(ge=0)]
PageSize = Annotated[int, Query(ge=1, le=1_000)]
