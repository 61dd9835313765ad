"""The API's request and answers, as the OpenAPI description gives them."""

from typing import Any

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field


class Study(BaseModel):
    model_config = ConfigDict(extra="forbid")  # an image in a misspelt field must not be left out in silence

    images: list[UploadFile] = Field(
        description="One study's files: DICOM, PNG, JPEG, TIFF, BMP or WebP, or a zip of them."
    )
    study_id: str | None = Field(None, description="Default: the StudyInstanceUID, or else the first file's name.")
    agreement: bool = Field(False, description="Add `agreement` and `stated`.")
    previews: bool = Field(False, description="Add `previews`.")
    any_image: bool = Field(False, description="Write a report even for a picture that is no upright chest X-ray.")
    one_study: bool = Field(False, description="Join DICOM files even if their StudyInstanceUIDs differ.")


class Report(BaseModel):
    study_id: str
    images: list[str] = Field(description="The names of the files that were read. An exact copy is left out.")
    findings: str | None
    impression: str | None
    truncated: bool = Field(description="Whether the report was cut at the length limit.")
    views: list[str] = Field(description="Each image's view: frontal or lateral, or with `any_image` also other.")
    warnings: list[str] = Field(description="That the study has no frontal view, and what `any_image` let through.")
    agreement: dict[str, float] | None = Field(
        None,
        description="For each finding, the share of sampled reports that state it. It is not a probability. "
        "Null unless the model writes English.",
    )
    stated: list[str] | None = Field(None, description="The findings that this report states.")
    previews: list[str] | None = Field(None, description="Each image as the model sees it, as a PNG data URL.")
    model: str
    model_digest: str | None
    settings: dict[str, Any] = Field(description="The settings that differ from the defaults.")


class Failure(BaseModel):
    error: str = Field(description="The cause, with the file's name if a file is at fault.")


class Health(BaseModel):
    status: str = "ok"


FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure, "description": description}
    for status, description in {
        400: "The multipart body is malformed.",
        401: "The token is missing or wrong.",
        403: "The request came through another site's page or name.",
        408: "The upload stalled.",
        413: "The request is over the size limit.",
        415: "The body is not multipart/form-data.",
        422: "A field is wrong, or the files are not one study's upright chest radiographs.",
        500: "The model failed on this study.",
        503: "The queue is full.",
    }.items()
}
