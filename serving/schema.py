"""The API's request and answers, as the OpenAPI description gives them."""

from typing import Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field


class StudyForm(BaseModel):
    model_config = ConfigDict(extra="forbid")  # an image in a misspelt field must not be left out in silence

    images: list[UploadFile] = Field(
        description="One study's files: DICOM, PNG, JPEG, TIFF, BMP or WebP, or a zip of them."
    )
    study_id: str | None = Field(None, description="Default: the StudyInstanceUID, or else the first file's name.")
    agreement: bool = Field(False, description="Add `agreement` and `stated`.")
    locate: bool = Field(False, description="Add `locations`.")
    mentions: bool = Field(False, description="Add `mentions`.")
    pictures: bool = Field(False, description="Add `pictures`.")
    previews: bool = Field(False, description="Add `previews`.")
    any_image: bool = Field(False, description="Write a report even for a picture that is no upright chest X-ray.")
    one_study: bool = Field(False, description="Join DICOM files even if their StudyInstanceUIDs differ.")
    skip_refused: bool = Field(False, description="Go on without an image that is refused, and add `refused`.")
    leave_out: list[str] = Field([], description="Images not to read, by their names in an earlier answer.")
    indication: str = Field("", description="Why the study was asked for, for a model that reads it.")
    prior_images: list[UploadFile] = Field([], description="The last study's files, for a model that reads them.")
    prior_report: str = Field("", description="The last study's report, for a model that reads it.")
    present: list[str] | None = Field(None, description="Write of exactly these findings; one empty value for none.")
    with_findings: list[str] = Field([], description="Findings to take as present. The finding head decides the rest.")
    without_findings: list[str] = Field([], description="Findings to take as absent.")
    sensitivity: float | None = Field(None, gt=0, lt=1, description="The share of true findings for the head to find.")


class Part(BaseModel):
    """A rectangle, as shares of the original image's width and height, from its top left corner."""

    x: float
    y: float
    width: float
    height: float


class Map(Part):
    values: list[list[float]] = Field(description="Rows of numbers from 0 to 1 that cover the rectangle.")


class Location(BaseModel):
    """What the model attended to for one sentence. It is not a diagnosis."""

    sentence: str
    section: str
    findings: list[str] = Field(description="Those that the sentence states.")
    method: str = Field(description='"finding head"; or "attention" or "gradient", which are unreliable.')
    image: int = Field(description="The index of the image with the peak.")
    x: float
    y: float
    maps: list[Map] = Field(description="One for each image.")


class Picture(BaseModel):
    url: str = Field(description="The whole image at up to 2,048 pixels, as a JPEG data URL.")
    width: int = Field(description="Of the original.")
    height: int
    seen: Part = Field(description="The part that the model sees.")


class Refusal(BaseModel):
    image: str
    error: str
    override: str | None = Field(description="The field with which it would be taken: `any_image` or `one_study`.")


class Report(BaseModel):
    study_id: str
    images: list[str] = Field(description="The names of the files that were read. An exact copy is left out.")
    findings: str | None
    impression: str | None
    truncated: bool = Field(description="Whether the report was cut at the length limit.")
    views: list[str] = Field(description="Each image's view: frontal or lateral, or with `any_image` also other.")
    warnings: list[str] = Field(description="A missing frontal view, unread context, and what `any_image` let by.")
    agreement: dict[str, float] | None = Field(
        None,
        description="For each finding, the share of sampled reports that state it. It is not a probability. "
        "Null unless the model writes English.",
    )
    stated: list[str] | None = Field(None, description="The findings that this report states.")
    probabilities: dict[str, float] | None = Field(None, description="Of each finding, if the model has a head.")
    present: list[str] | None = Field(None, description="The findings from which the report was written.")
    prior: str | None = Field(None, description="The id of the prior study, if the model read one.")
    prior_images: list[str] | None = Field(None, description="The names of the prior's files that were read.")
    locations: list[Location] | None = Field(None, description="For each sentence that states a finding.")
    mentions: dict[str, Literal["stated", "denied", "not mentioned"] | None] | None = Field(
        None, description="What the report says of each finding. Null where that cannot be told."
    )
    refused: list[Refusal] | None = Field(None, description="The images that the report was written without.")
    pictures: list[Picture] | None = Field(None, description="Each image, for a reader.")
    previews: list[str] | None = Field(None, description="Each image as the model sees it, as a PNG data URL.")
    model: str
    model_digest: str | None
    settings: dict[str, Any] = Field(description="The settings that differ from the defaults.")


class Failure(BaseModel):
    error: str = Field(description="The cause, with the file's name if a file is at fault.")
    refused: list[Refusal] | None = Field(None, description="With `skip_refused`, if no image is left.")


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
