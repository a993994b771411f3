"""The base of everything in model.json."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """Plain data. An unknown key is an error, since ignoring it could change a risk."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
